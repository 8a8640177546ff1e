"""What pods, TPU VMs and Ray hosts have in common: each is a folder with its own Python, tools and paths."""
