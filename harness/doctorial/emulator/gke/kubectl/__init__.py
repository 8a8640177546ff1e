"""The stand-in for kubectl."""
