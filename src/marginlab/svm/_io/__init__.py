"""Opening model files, and training and predicting from LIBSVM files."""
