"""The manual keeps up with the product."""

import re

import pytest

from rankproof.analysis import tables
from rankproof.plan.config import Config, Floor, MpiInstallation
from rankproof.plan.job import Inject
from rankproof.plan.suite import Suite
from rankproof.plan.training import TrainingJob
from tests.support import REPO

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]


def quoted(*pages):
    return set(re.findall(r"`([\w@]+)`", "".join((REPO / "docs" / page).read_text() for page in pages)))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_every_config_key_is_described():
    keys = {key for model in (Config, Floor, MpiInstallation, Inject, Suite) for key in model.model_fields}
    assert keys - quoted("config.md") == set()
    assert set(TrainingJob.model_fields) - quoted("config.md", "training.md") == set()


def test_every_column_is_described():
    every = (tables.CASES, tables.RANKS, tables.SAMPLES, tables.TRAINING, tables.CURVES, tables.COMPARISON)
    every += (tables.FINDINGS, tables.NODES)
    columns = {column for table in every for column in table if not re.fullmatch(r"(host|device)_\w+_bytes", column)}
    assert columns - quoted("formats.md") == set()
