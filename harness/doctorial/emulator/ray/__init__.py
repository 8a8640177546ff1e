"""The cloud under Ray's own launcher: Compute Engine instances and Cloud TPUs, each host with its container."""
