"""Where a notebook's commands run: the kernel keeps a folder and variables, and each `!` gets a shell of its own."""

from collections.abc import Sequence
from dataclasses import replace

from doctorial.checks.findings import Finding
from doctorial.checks.reading.repository import Repository
from doctorial.commands.script import Script
from doctorial.commands.shell import Call, Scope, Shell
from doctorial.pages.model import Block, Page
from doctorial.pages.notebook import is_notebook

KERNEL = (-1,)  # as a subshell, so that its folder is apart from that of the reader's terminal


def follow_block(shell: Shell, block: Block, script: Script) -> None:
    if block.runs_in == "child":
        shell.child_shell(Scope(script, subshells=(*KERNEL, script.at(0))))
    else:
        shell.follow(Scope(script, subshells=KERNEL if block.runs_in == "kernel" else ()))


def kernel_folder(page: Page, calls: Sequence[Call], repository: Repository) -> str | None:
    """Jupyter starts in the notebook's folder. One that clones is written for Colab or the like, which has no files."""
    if folder := page.front_matter.folder:
        return "" if folder.text == "." else folder.text
    clones = any("clone" in call.texts[:3] for call in calls if call.scope.subshells[:1] == KERNEL)
    if clones or page.front_matter.start == "empty" or not page.path.is_relative_to(repository.root):
        return None
    return "/".join(page.path.relative_to(repository.root).parts[:-1])


def as_in_cells(findings: Sequence[Finding], page: Page) -> list[Finding]:
    """Each finding with its line as the cell has it, and with no edits, which would have to be made in the JSON."""
    if not is_notebook(page.path):
        return list(findings)
    texts = {line.cell: line.text.strip() for line in page.lines if line.cell}
    in_code = {line.cell for block in page.blocks if block.runs_in != "terminal" for line in block.lines}

    def in_cell(finding: Finding) -> Finding:
        fix = finding.fix.replace("`export ", "`%env ") if finding.cell in in_code else finding.fix
        if finding.cell in in_code and "is not set in this shell" in finding.message:
            fix = "Set it with `%env`. Each `!` line and `%%bash` cell has a shell of its own."
        return replace(finding, fix=fix, source=texts.get(finding.cell, finding.source), edits=())

    return [in_cell(finding) if finding.cell else finding for finding in findings]
