"""The example scripts and the README's commands run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from rarewood import __version__

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, tmp_path):
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"TPR x TNR: ([\d.]+)", done.stdout)[1]) > 0.8


def test_the_readme_commands(rarewood):
    Path("src").symlink_to(ROOT / "src")
    lines = re.findall(r"^uv run rarewood (.*)$", (ROOT / "README.md").read_text(), re.MULTILINE)
    printed = [rarewood(*shlex.split(line, comments=True)) for line in lines]
    assert "Positive class: ME3" in printed[0]
    assert Path("yeast.html").exists()


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)


def test_the_changelog_starts_with_this_version():
    versions = re.findall(r"^## (.*)$", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)
    assert versions[:1] == [__version__]
