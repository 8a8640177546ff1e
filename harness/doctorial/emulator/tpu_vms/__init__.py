"""Standalone TPU VMs, and `gcloud compute tpus tpu-vm`."""
