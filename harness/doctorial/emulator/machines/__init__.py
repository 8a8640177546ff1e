"""What pods, TPU VMs, Ray hosts and containers have in common: each is a machine, over the layers of an image."""
