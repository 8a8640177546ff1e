"""What a run finds, as data: workloads, the ledger, results and events. Runs nothing."""
