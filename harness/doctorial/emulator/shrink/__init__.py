"""What a profile's `shrink` does to programs. Slices are shrunk where they are run, in `gke/` and `tpu_vms/`."""
