"""Finds the names in a run that are a team's own, and the placeholder that the site shows for each."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from doctorial.archive.provenance import private_names_of
from doctorial.archive.stored import StoredRun
from doctorial.config import Project
from doctorial.pages.front_matter import VARIABLE_NAME
from doctorial.reports.html import package_text
from doctorial.secrets import MASK
from doctorial.tools.tpus import find_slice

# By the name of the stock placeholder: what the form says of it.
STOCK = {
    "PROJECT_ID": "your project",
    "PROJECT_NUMBER": "your project's number",
    "BUCKET": "your bucket",
    "GKE_CLUSTER": "your cluster",
    "ACCOUNT": "your account",
    "USER": "your user name",
}
# How the name of a value ends, for the kind of thing that it holds.
KIND_BY_NAME = {
    r"project (number|num)": "PROJECT_NUMBER",
    r"project( id| name)?": "PROJECT_ID",
    r"bucket( name)?": "BUCKET",
    r"cluster( name| id)?": "GKE_CLUSTER",
    r"account|e ?mail": "ACCOUNT",
    r"user( ?name)?": "USER",
}
# Only under a usual ending, or `x@self.weight`, `pass@k.mean` and `logo@2x.png` would be addresses.
EMAIL = (
    r"(?<![\w.+-])(?!git@)[\w.+-]{1,64}@(?!self\.|example\.)(?:[A-Za-z0-9-]{1,63}\.)+"
    r"(?:[a-z]{2}|com|org|net|edu|gov|mil|int|dev|app|biz|xyz|info|tech|cloud|example)(?!\.?\w)"
)
# Where a name shows what it is. Those in the first are also looked for in the values that the run was given.
IN_VALUES = {
    r"gs://([a-z0-9][\w.-]+[a-z0-9])": "BUCKET",
    r"(?:gcr\.io|pkg\.dev|\bprojects)/([a-z][a-z0-9-]{4,28}[a-z0-9])(?![\w.-])": "PROJECT_ID",
    r"@([a-z][a-z0-9-]+)\.iam\.gserviceaccount\.com": "PROJECT_ID",
}
IN_OUTPUT = {
    r"(?i)(?:\bprojects?(?:[ _-]?number)?\W{1,4}|\bservice-)([1-9]\d{9,12})\b": "PROJECT_NUMBER",
    r"\b([1-9]\d{9,12})(?:-compute)?@[\w.-]+\.gserviceaccount\.com": "PROJECT_NUMBER",
    r"(?<![\w.-])/(?:home|Users)/([A-Za-z_][\w.-]*\w)": "USER",
    r"(?:gcr\.io|pkg\.dev)/(?:[\w.-]{1,63}/){1,3}([\w.-]{1,32})[-_]runner\b": "USER",  # as xpk names an image
    rf"({EMAIL})(?<!gserviceaccount\.com)": "ACCOUNT",
    # A service account that is not one of Google's own.
    r"(?<![\w-])(?!service-|p?\d)[\w-]{1,64}@([a-z][a-z0-9-]+)\.iam\.gserviceaccount\.com": "PROJECT_ID",
}
SHORTEST_DISTINCTIVE = 4
LEDGER_CLUSTER = re.compile(r"the cluster (\S+) in (\S+), \S+")


class PrivateName(NamedTuple):
    text: str
    kind: str  # a key of STOCK, or nothing for a value that only holds such a name
    fields: tuple[str, ...]  # of the form, any of which fills it. The first is shown.
    is_word: bool = False  # whether the text may mean something else, so that only what stands around it tells

    @property
    def placeholder(self) -> str:
        return f"<{self.fields[0]}>" if VARIABLE_NAME.fullmatch(self.fields[0]) else self.fields[0]


def private_names(run: StoredRun, project: Project, output: str) -> list[PrivateName]:
    """`output` is the text that the site would show of the run."""
    public = "\n".join(run.text(name) for name in run.pages.values())
    values = {name: text for name, text in run.values.items() if text and MASK not in text}
    guessed = {*_by_form(output, IN_OUTPUT), *_given(values)}
    pairs = {*(pair for pair in guessed if not _has_word(public, pair[0])), *_recorded(run, project)}
    ordinary = set(package_text("site/ordinary_words.txt").split())
    names: list[PrivateName] = []
    for text, kind in sorted(pairs, key=lambda pair: (list(STOCK).index(pair[1]), pair[0])):
        own = [name for name, value in values.items() if value == text and _kind_of(name) in (kind, "")]
        own.sort(key=lambda name: not _kind_of(name))
        is_word = (
            len(text) < SHORTEST_DISTINCTIVE
            or text.lower() in ordinary
            or (text.isalpha() and _has_word(public, text))
            or bool(find_slice(text))
            or any(text == earlier.text for earlier in names)  # as when a bucket is named after its project
        )
        names.append(PrivateName(text, kind, tuple(dict.fromkeys([*own, kind])), is_word))
    for name, value in values.items():  # the reader's own path or image need not be laid out as the team's is
        if pairs.intersection(_by_form(value, IN_VALUES)) and all(value != one.text for one in names):
            names.append(PrivateName(value, "", (name,)))
    return names


def _recorded(run: StoredRun, project: Project) -> Iterator[tuple[str, str]]:
    """Release 0.1.0 recorded none, but its ledger and values name most, and the profile may still be the same."""
    for profile in project.profiles.values():
        yield from private_names_of(profile)
    yield from ((bucket, "BUCKET") for bucket in re.findall(r"^gs://([^/]+)", run.store.address(run.id)))
    for entry in run.result.ledger:
        if found := LEDGER_CLUSTER.fullmatch(entry.subject):
            yield from zip(found.groups(), ("GKE_CLUSTER", "PROJECT_ID"), strict=True)
    yield from ((text, kind) for kind in STOCK for text in run.private_names.get(kind, ()) if text)


def _given(values: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, text in values.items():
        yield from _by_form(text, IN_VALUES)
        if (kind := _kind_of(name)) and re.fullmatch(r"(?![\d.]{1,9}$)[\w.:@+-]{2,}", text):  # not a size or a count
            yield text, kind


def _kind_of(name: str) -> str:
    words = " ".join(re.findall(r"[a-z]+", name.lower()))
    return next((kind for ending, kind in KIND_BY_NAME.items() if re.search(rf"\b(?:{ending})$", words)), "")


def _has_word(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text))


def _by_form(text: str, forms: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    return ((name, kind) for form, kind in forms.items() for name in re.findall(form, text))
