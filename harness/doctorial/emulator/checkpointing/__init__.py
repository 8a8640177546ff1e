"""GKE's multi-tier checkpointing: its configuration, the nodes' RAM disks, and the replicator that tends them."""
