"""What a profile and a page ask of the reader's machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.config import Shrink
from doctorial.pages.model import Line


@dataclass(frozen=True)
class Setup:
    contain: str = "auto"  # or always, or never
    writable: Sequence[Path] = ()  # folders in which writes last
    named: Mapping[str, Path] = field(default_factory=dict)  # the user's values that are absolute paths, by name
    inherited: Mapping[str, Path] = field(default_factory=dict)  # the same from the environment, where none lasts
    python: Path | None = None  # a ready environment, in place of `installed`
    images: Mapping[str, Path] = field(default_factory=dict)  # the same for each glob of images' names
    shrink: Shrink | None = None
    values: Mapping[str, str] = field(default_factory=dict)  # for the variables in `shrink`
    installed: Sequence[str] = ()
    start: str = "clone"  # or empty
    folder_line: Line | None = None  # where `folder` is written
    folder: str = ""  # where in the copy the shell starts
    needs_copy: bool = False  # whether the harness reads the reader's project, for which a view will not do
    spared: Sequence[Path] = ()  # more of the user's folders that the page needs, even if they lie among settings
    for_page: Mapping[str, str] = field(default_factory=dict)  # values for this page or run alone, without secrets
    text: str = ""  # the page's, for a rehearsal
    page: Path | None = None  # its file, whose links a rehearsal follows
    run_folder: Path | None = None  # holds the pipes and statements of the page's shells
