"""Classifiers with scikit-learn's interface: the GAMM paper's rivals, and any that a user names."""
