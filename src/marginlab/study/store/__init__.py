"""Finished runs: records, scores, adoption, export and import, and pruning."""
