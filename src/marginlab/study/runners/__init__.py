"""One module for each family of methods, with `train(runs, work)`, which yields runs and their outcomes."""
