"""The tables, the figures and the documents that hold them."""
