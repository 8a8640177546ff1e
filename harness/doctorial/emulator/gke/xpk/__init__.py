"""The stand-in for xpk."""
