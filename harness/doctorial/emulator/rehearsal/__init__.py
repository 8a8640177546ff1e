"""Rehearsal: the emulated cluster with workloads admitted but not run, commands skipped, and a profile's stand-ins."""
