"""Running the whole pipeline in a test."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tests.support import rankproof

_TEXTS = ("case_id", "group", "reason", "cause", "blamed_ranks", "detail", "injected", "emulated", "op", "looks_like")


@dataclass
class Ran:
    code: int
    output: str
    out: Path

    def table(self, name):
        """As a user's script would read it; empty text is ""."""
        table = pd.read_csv(self.out / f"{name}.csv", dtype=dict.fromkeys(_TEXTS, str))
        return table.fillna(dict.fromkeys(_TEXTS, ""))

    @property
    def cases(self):
        return self.table("cases")

    @property
    def ranks(self):
        return self.table("ranks")

    @property
    def summary(self):
        return json.loads((self.out / "summary.json").read_text())

    @property
    def manifest(self):
        return json.loads((self.out / "manifest.json").read_text())

    def suite(self, name, table="cases"):
        rows = self.table(table)
        return rows[rows["suite"] == name].reset_index(drop=True)


def write_config(folder, config):
    """`config` is a dict, or YAML text."""
    path = Path(folder) / "config.yaml"
    path.write_text(config if isinstance(config, str) else json.dumps(config, default=str))
    return path


def run_pipeline(folder, config, *arguments, **options):
    """`rankproof run` into folder/results. Starting Snakemake costs seconds: put many suites in one config."""
    out = Path(folder) / "results"
    done = rankproof("run", "--config", write_config(folder, config), "--out", out, *arguments, **options)
    return Ran(done.returncode, done.stdout, out)
