"""Cloud Logging: what containers print and what clients write, and the queries over both."""
