"""LIBSVM text, as sparse rows in memory or on disk."""
