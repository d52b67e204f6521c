"""`Classifier`: one trained model, from a user's data to its file."""
