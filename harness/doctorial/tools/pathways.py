"""Pathways' server images, which work with the one release of JAX that their tag names."""

import re

IMAGES = "us-docker.pkg.dev/cloud-tpu-v2-images/pathways"  # the launchers' default
# That, or cloud-pathways, which Google's guides name.
EITHER_REPOSITORY = r"us-docker\.pkg\.dev/cloud-tpu-v2-images/(?:cloud-)?pathways"
JAX_RELEASE = r"\d+(?:\.\d+){2,3}"
# As in jax-0.10.2, or a dated build's 20260608-jax_0.10.1. A nightly build has more after the number.
JAX_TAG = re.compile(rf":(?:\d{{8}}-)?jax[-_]({JAX_RELEASE})$")


def served_jax(image: str) -> str | None:
    found = JAX_TAG.search(image)
    return found and found[1]
