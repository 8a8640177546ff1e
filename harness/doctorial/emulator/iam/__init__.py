"""IAM: service accounts, roles and enabled APIs."""
