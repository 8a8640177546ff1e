"""The Kubernetes API: what it does, its routes, its addresses, and the stand-ins' client."""
