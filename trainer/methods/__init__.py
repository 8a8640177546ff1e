"""The part of each command that needs JAX. A command imports it once its inputs are checked."""
