"""Scores trained models in the further ways that an experiment's `tests` ask for."""
