"""Model files, and training from a file. Nothing here affects a fit on data in memory."""
