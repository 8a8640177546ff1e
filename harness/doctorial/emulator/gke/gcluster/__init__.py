"""The stand-in for gcluster."""
