"""Margin-bound neural nets, multi-hyperplane machines, and the studies that compare them."""

__version__ = "0.1.0"
