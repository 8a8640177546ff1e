import json
import subprocess
import sys

import pytest

from doctorial.checks import check_pages
from doctorial.checks.sharing import FEWEST_ITEMS

# In a process of its own, since one with threads never forks. The first waits until the second has begun.
SHARE = """
import os, sys, time
from pathlib import Path
from doctorial.checks import sharing

sharing._can_fork = lambda: True
first, begun = os.getpid(), Path("begun")

def work(number):
    if os.getpid() != first:
        begun.touch()
        {in_second}
    while not begun.exists():
        time.sleep(0.01)
    return number, os.getpid() == first

results = sharing.shared_map(work, range(50))
print([number for number, _ in results] == list(range(50)), results[-1][1])
"""


@pytest.mark.parametrize(
    ("in_second", "printed"), [("pass", "True False"), ("os.kill(os.getpid(), 9)", "True True"), ("1 / 0", "True True")]
)
def test_every_item_is_done_in_order_whatever_becomes_of_the_second_process(tmp_path, in_second, printed):
    command = [sys.executable, "-c", SHARE.format(in_second=in_second)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=True)
    assert (result.stdout.strip(), result.stderr) == (printed, "")


def test_many_pages_give_the_findings_that_each_gives_alone(repo):
    pages = {
        f"docs/{number:02}.md": f"```bash\nls $DATA_{number} \\ \n  -l\n```\n" for number in range(2 * FEWEST_ITEMS)
    }
    repo.write(pages)
    program = "import sys; from doctorial.cli import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", program, "check", "--json", "all.json"], capture_output=True, check=False)
    together = json.loads((repo.root / "all.json").read_text())["findings"]
    alone = [finding for page in pages for finding in check_pages([repo.root / page], repo.root)]
    assert len(alone) == 2 * len(pages)
    assert [(one["path"], one["rule"], one["fixable"]) for one in together] == [
        (one.path, one.rule, bool(one.edits)) for one in alone
    ]
