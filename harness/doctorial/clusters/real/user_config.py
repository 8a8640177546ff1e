"""Gives a page the user's credentials without the user's defaults, which it can then neither use nor change."""

import configparser
import contextlib
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

GCLOUD_DEFAULTS = (("core", "project"), ("compute", "zone"), ("compute", "region"), ("container", "cluster"))
GCLOUD_OWN = ("configurations", "active_config")


def home_of(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home()).absolute()


def gcloud_folder(environment: Mapping[str, str], folder: Path) -> Path:
    """For CLOUDSDK_CONFIG. A kept run goes on with what its page has set."""
    users = Path(environment.get("CLOUDSDK_CONFIG") or home_of(environment) / ".config/gcloud").absolute()
    _link_entries(users, folder, but=GCLOUD_OWN)
    if not (folder / "configurations").exists():
        (folder / "configurations").mkdir()
        for path in users.glob("configurations/config_*"):
            _copy_without_defaults(path, folder / "configurations" / path.name)
        with contextlib.suppress(FileNotFoundError):
            shutil.copyfile(users / "active_config", folder / "active_config")
    return folder


def page_home(environment: Mapping[str, str], folder: Path, kube_folder: Path) -> Path:
    """For HOME, since no variable moves gcluster's defaults, and a page may name or fall back on ~/.kube/config."""
    _link_entries(home_of(environment), folder, but=(".gcluster", ".kube"))
    _link_entries(home_of(environment) / ".gcluster", folder / ".gcluster", but=("context.json",))
    with contextlib.suppress(FileExistsError):
        (folder / ".kube").symlink_to(kube_folder)
    return folder


def _link_entries(source: Path, folder: Path, *, but: Collection[str]) -> None:
    """Links, so that no credential is copied and a new sign-in reaches a run that is going."""
    folder.mkdir(0o700, exist_ok=True)
    for path in source.glob("*"):
        with contextlib.suppress(FileExistsError):
            if path.name not in but:
                (folder / path.name).symlink_to(path)


def _copy_without_defaults(source: Path, copy: Path) -> None:
    properties = configparser.RawConfigParser()
    try:
        properties.read(source, encoding="utf-8")
    except (configparser.Error, ValueError):  # gcloud says what is wrong with it
        shutil.copyfile(source, copy)
        return
    for section, name in GCLOUD_DEFAULTS:
        if properties.has_section(section):
            properties.remove_option(section, name)
    with copy.open("w", encoding="utf-8") as file:
        properties.write(file)
