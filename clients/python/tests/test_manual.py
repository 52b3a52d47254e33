"""The README, the guides and the examples do what they say, and the manual's links lead on."""

import os
import re
import runpy
import sys
from pathlib import Path

import pages
import pytest
from pages import ROOT

ATTENTION = ROOT / "docs/examples/attention"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty one, for a reader who has this Python first on PATH."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return tmp_path


def test_the_readmes_kernel_fails_as_shown():
    pages.run_python(pages.read("README.md"))


def test_the_authors_guide():
    pages.run_python(pages.read("docs/guides/kernel-author.md"))


@pytest.mark.full
def test_the_commands_of_the_authors_guide(folder):
    pages.run_shell(pages.read("docs/guides/kernel-author.md"), folder)


def test_the_farm_guide_and_then_the_dashboard_guide(folder):
    farm = pages.read("docs/guides/farm-owner.md")
    pages.run_shell(farm + pages.read("docs/guides/dashboard-reader.md"), folder)


def test_the_examples(folder):
    pages.run_shell(pages.read("docs/examples/README.md"), folder)


@pytest.mark.full
def test_the_page_on_plugins(folder):
    pages.run_shell(pages.read("docs/reference/plugins.md"), folder)


def test_one_case_of_the_attention_example(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ATTENTION)
    monkeypatch.setattr(sys, "argv", ["check.py", "--one-case"])
    runpy.run_path(ATTENTION / "check.py")
    forward, backward = capsys.readouterr().out.splitlines()
    assert "8960 elements pass" in forward and "so do those of grad_k and grad_v" in backward


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_to_a_page_and_heading():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose_of(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert not broken, "\n".join(broken)
