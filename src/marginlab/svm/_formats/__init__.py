"""The layout of model files. It knows nothing of the estimators, which save themselves through it."""
