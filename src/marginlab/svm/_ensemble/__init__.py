"""GAMMs on several encodings of the columns, blended by their out-of-fold scores."""
