"""gcloud's own part: its properties and sign-in, and the flags that all its commands share."""
