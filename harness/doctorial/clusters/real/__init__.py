"""A cluster that costs money: its profile, the workloads on it, and the guards around them."""
