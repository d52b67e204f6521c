"""Tables in any format, as typed columns."""
