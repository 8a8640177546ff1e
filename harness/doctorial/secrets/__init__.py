"""Knows which values are secret, and hides them in text."""

from doctorial.secrets.masking import DISTINCTIVE_LENGTH, MASK, MaskedStream, Secrets
from doctorial.secrets.names import is_secret, is_secret_name, secrets_in

__all__ = ["DISTINCTIVE_LENGTH", "MASK", "MaskedStream", "Secrets", "is_secret", "is_secret_name", "secrets_in"]
