"""Each analysis turns `Results` into a `Section` of tables, figures and notes."""
