"""Ray clusters of preemptible TPU slices on Google Cloud: their configs, management and jobs."""
