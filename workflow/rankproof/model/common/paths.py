"""Where the files that ship with rankproof are, in a checkout or in an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[2]
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled" / "Snakefile").exists() else PACKAGE.parents[1]

SNAKEFILE = ROOT / "Snakefile"
KERNELS = ROOT / "kernels"
TEMPLATES = ROOT / "reports"
CONFIGS = ROOT / "config"
PROFILES = ROOT / "workflow" / "profiles"
