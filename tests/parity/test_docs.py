"""Runs the examples of the manual, and follows its links."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(), re.M | re.S)
    return [example.partition("\n")[::2] for example in ("\n" + "".join(blocks)).split("\n$ ")[1:]]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_each_example_prints_what_the_page_shows(binary, shared_engines, tmp_path, page):
    """`$ ` leads a command. The lines after it are in its output, where `…` stands for anything.

    It exits with 0, unless it ends with the comment `# exits with 1`.
    """
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    path = f"{Path(binary).parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    variables = os.environ | {"PATH": path}
    for command, shown in examples(page):
        ran = subprocess.run(f"exec 2>&1; {command}", shell=True, cwd=tmp_path, env=variables, stdout=subprocess.PIPE)
        rest = printed = ran.stdout.decode()
        assert ran.returncode == command.endswith("# exits with 1"), f"{command}\n{printed}"
        for part in filter(None, map(str.strip, re.split("[\n…]", shown))):
            assert part in rest, f"no {part!r} from {command}\n{printed}"
            rest = rest.partition(part)[2]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_somewhere_and_the_readme_lists_each_page():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {file}#{anchor}"
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
