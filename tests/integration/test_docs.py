"""Checks the links of the Markdown files, and the documented commands and recipe keys."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import msgspec
import pytest

from tests.support.paths import REPOSITORY_ROOT
from training.config import schema

DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"
MARKDOWN_PATHS = sorted(
    [
        *REPOSITORY_ROOT.glob("*.md"),
        *DOCS_DIRECTORY.rglob("*.md"),
        *(REPOSITORY_ROOT / "exported_models").rglob("*.md"),
    ]
)


def read_prose(path):
    """Return the text of a Markdown file without its fenced code blocks."""
    return re.sub(r"^```.*?^```", "", path.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def find_relative_links(path):
    """Return the targets of inline links, images and HTML attributes that have no URL scheme."""
    text = re.sub(r"`[^`\n]*`", "", read_prose(path))
    targets = re.findall(r'(?:\]\(|\b(?:src|href)=")([^)"\s]+)', text)
    return [target for target in targets if not urlsplit(target).scheme]


def find_anchors(path):
    """Return the anchors that GitHub generates for the headings of a Markdown file."""
    headings = re.findall(r"^#+ (.+)$", read_prose(path), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {
        f"{slug}-{index}" if index else slug
        for slug, slug_count in slugs.items()
        for index in range(slug_count)
    }


def find_broken_links(path):
    """Return the relative links of a Markdown file whose file or anchor does not exist."""
    broken_links = []
    for link in find_relative_links(path):
        file_name, _, anchor = unquote(link).partition("#")
        target_path = path.parent / file_name if file_name else path
        if not target_path.exists() or (anchor and anchor not in find_anchors(target_path)):
            broken_links.append(link)
    return broken_links


@pytest.mark.parametrize(
    "path", MARKDOWN_PATHS, ids=lambda path: path.relative_to(REPOSITORY_ROOT).as_posix()
)
def test_relative_links_and_anchors_resolve(path):
    assert find_broken_links(path) == []


def test_link_check_reports_missing_files_and_anchors(tmp_path):
    page_path = tmp_path / "page.md"
    page_path.write_text(
        "# The `first` heading\n```\n# Comment\n```\n"
        "[a](#the-first-heading) [b](page.md#comment) [c](missing.md) [d](https://example.org)\n"
        '<img src="missing.png">\n'
    )
    assert find_broken_links(page_path) == ["page.md#comment", "missing.md", "missing.png"]


def test_index_links_to_every_page():
    index_path = DOCS_DIRECTORY / "README.md"
    linked_paths = {DOCS_DIRECTORY / link for link in find_relative_links(index_path)}
    assert set(DOCS_DIRECTORY.rglob("*.md")) - linked_paths == {index_path}


def test_readme_test_command_is_the_ci_command():
    readme_text = (REPOSITORY_ROOT / "README.md").read_text("utf-8")
    (test_command,) = re.findall(r"^    (.*\bpytest\b.*)$", readme_text, re.MULTILINE)
    assert test_command in (REPOSITORY_ROOT / ".ci" / "run").read_text("utf-8").splitlines()


@pytest.mark.parametrize("table", schema.Config.__subclasses__(), ids=lambda table: table.__name__)
def test_recipe_reference_names_every_key(table):
    text = (DOCS_DIRECTORY / "reference" / "recipes.md").read_text("utf-8")
    documented_keys = set(re.findall(r"`\[?(\w+)\]?`", text))
    keys = {field.encode_name for field in msgspec.structs.fields(table)}
    assert keys - documented_keys == set()
