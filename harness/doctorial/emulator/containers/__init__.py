"""Docker's containers, on the reader's machine, TPU VMs and Ray hosts."""
