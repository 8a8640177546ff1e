"""Tells the pages that the `init` of 0.1.0 may have tagged. It wrote no `clusters`, so nobody chose to pay."""

from doctorial.config import CONFIG_PLACES, Project
from doctorial.pages.model import Page, Tags

OLD_COMMENT = '# Its pages are reported as "rehearsed", with all that was not run listed as not checked.'


def may_be_adopted(page: Page, project: Project) -> bool:
    """Whether it has a tag such as that `init` wrote, in a project whose config still has its comment."""
    configs = (path for name in CONFIG_PLACES if (path := project.root / name).is_file())
    is_old = any(OLD_COMMENT.encode() in path.read_bytes() for path in configs)
    return is_old and any(block.tags == Tags("test") and not block.hidden for block in page.blocks)
