"""The numbers: cells, metrics, statistics and comparisons. Nothing here draws or writes."""
