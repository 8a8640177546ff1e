"""Faults that would otherwise show only after a machine has started, or on the bill."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from trainer.cluster import programs, terminal
from trainer.cluster.configs import Cluster
from trainer.errors import Failure, InputError


def check(cluster: Cluster) -> None:
    _require_default_credentials()
    project = "--project", cluster.project
    for image in cluster.images:
        if image.split("/")[0].endswith("-docker.pkg.dev"):
            advice = f"Push it with: docker push {image}"
            _require(f"the image {image}", advice, "artifacts", "docker", "images", "describe", image, *project)
    for secret in cluster.secrets:
        advice = f"Make it with: gcloud secrets create {secret} --project {cluster.project} --data-file=FILE"
        _require(f"the secret {secret}", advice, "secrets", "describe", secret, *project)
    if cluster.prefix:
        bucket = "/".join(cluster.prefix.split("/")[:3])
        advice = f"Make it with: gcloud storage buckets create {bucket} --location {cluster.region}"
        found = _require(f"the bucket {bucket}", advice, "storage", "buckets", "describe", bucket, *project)
        _compare_location(bucket, found, cluster.region)


def _require_default_credentials() -> None:
    """Ray's launcher uses these, and not gcloud's own login."""
    if not os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
        try:
            programs.output("gcloud", "auth", "application-default", "print-access-token")
        except programs.ProgramFailed:
            raise InputError("Ray has no credentials. Run: gcloud auth application-default login") from None


def _require(what: str, advice: str, *arguments: str) -> dict[str, str]:
    try:
        return programs.gcloud_json(*arguments)
    except programs.ProgramFailed as error:
        raise InputError(f"{what} is missing, or you may not read it. {advice}\n{error.said}") from None


def warn_of_distant_buckets(texts: Iterable[str], region: str) -> None:
    for bucket in dict.fromkeys(re.findall(r"gs://[a-z0-9][a-z0-9._-]+", " ".join(texts))):
        try:
            _compare_location(bucket, programs.gcloud_json("storage", "buckets", "describe", bucket), region)
        except Failure:  # one may read a bucket's objects and not its location
            terminal.warn(f"cannot look up {bucket}. Check that it exists, and is in {region}.")


def _compare_location(bucket: str, described: dict[str, str], region: str) -> None:
    if (location := described.get("location", "").lower()) != region:
        terminal.warn(
            f"{bucket} is in {location}, and the cluster is in {region}. "
            f"Traffic between them is slower and may be billed: use a bucket in {region}."
        )
