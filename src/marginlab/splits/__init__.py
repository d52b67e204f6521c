"""Which rows are held out, drawn or folded together."""
