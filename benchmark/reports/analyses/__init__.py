"""Each analysis turns `Results` into a `Analysis` of tables, figures and notes."""
