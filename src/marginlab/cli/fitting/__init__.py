"""`marginlab fit` and `marginlab predict`: from a user's file to a model file, and from there to labels."""
