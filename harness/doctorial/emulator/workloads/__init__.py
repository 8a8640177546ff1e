"""Workloads as Kubernetes JobSets, whichever launcher submits them, with a process for each pod."""
