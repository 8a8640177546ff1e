"""A small JAX trainer for Llama-family decoders."""
