"""The GKE cluster and its tools. A workload is a JobSet, whichever launcher submits it, with a process for each pod."""
