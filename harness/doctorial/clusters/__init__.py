"""What a run needs from a cluster, and the kinds of cluster that give it."""
