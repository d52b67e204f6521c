"""Margin-bound nets."""
