"""The machines that a page makes: TPU VMs, queued resources, VMs, Ray clusters, GKE clusters and node pools."""
