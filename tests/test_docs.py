"""Every Python example in the manual runs, and the manual names the whole API."""

import re
import runpy
from pathlib import Path

import pytest

import multilogit as ml

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("ignore::multilogit.errors.MultilogitWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "page.py").write_text("\n".join(blocks(page)), "utf-8")
    runpy.run_path("page.py")
    printed = " ".join(capsys.readouterr().out.split())
    for shown in re.findall(r"^```output\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        assert " ".join(shown.split()) in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+\.(?:md|png))(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_is_complete():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    names = [*dir(ml), *(name for name in dir(ml.Fit) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", reference)] == []
