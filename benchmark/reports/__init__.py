"""Tables and figures made from the results database."""
