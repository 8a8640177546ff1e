"""How `missing-path` judges a file that the repository does not have."""
