"""Images as folders: built from a Dockerfile, kept locally, and pushed to a registry."""
