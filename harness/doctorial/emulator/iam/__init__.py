"""IAM: service accounts, roles and enabled APIs."""


class ServiceAccounts(list[str]):
    """Their email addresses."""
