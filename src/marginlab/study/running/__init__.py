"""What the Snakefile calls, and what its jobs do."""
