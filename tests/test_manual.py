"""The manual keeps up with the product."""

import re

import pytest

from rankproof.analysis.results import table_columns
from rankproof.plan.config import Config
from tests.support import REPO
from tools import config_reference

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md")), *sorted(REPO.glob("kernels/*/README.md"))]


def quoted(*pages):
    return set(re.findall(r"`([\w@]+)`", "".join((REPO / "docs" / page).read_text() for page in pages)))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPO)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_config_reference_is_that_of_the_schema():
    assert config_reference.page() == config_reference.PAGE.read_text(), "run: python -m tools.config_reference"
    described = {model.__name__ for model in config_reference.SECTIONS}
    assert {
        name.split("__config__")[-1].partition("_")[0] for name in Config.model_json_schema()["$defs"] if name[0] != "_"
    } <= described


def test_every_column_is_described():
    every = table_columns().values()
    columns = {column for table in every for column in table if not re.fullmatch(r"(host|device)_\w+_bytes", column)}
    assert columns - quoted("formats.md") == set()
