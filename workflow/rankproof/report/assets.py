"""What the page carries inside itself: its style, its script, plotly and its data."""

import gzip
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.metadata import distribution
from pathlib import Path

import orjson
from markupsafe import Markup

from rankproof.model.paths import TEMPLATES

_SCRIPTS = ("text", "address", "figures", "explorer", "cases", "page")


def page_assets(data: object, with_charts: bool) -> dict[str, Markup]:
    script = "".join((TEMPLATES / "script" / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    plotly, plotly_fingerprint = _plotly(with_charts)
    assets = {
        "style": "".join((TEMPLATES / "style" / f"{name}.css").read_text("utf-8") for name in ("screen", "print")),
        "script": script,
        "plotly": plotly,
        "data": _pack(orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)),
        # The browser runs these two scripts and no other, and fetches nothing.
        "policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; connect-src data:; "
        f"script-src {_fingerprint(script.encode())} {plotly_fingerprint}",
    }
    return {name: Markup(content) for name, content in assets.items()}


@cache
def _plotly(is_needed: bool) -> tuple[str, str]:
    """Packed, and its fingerprint."""
    path = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    script = path.read_bytes() if is_needed else b""
    return _pack(script), _fingerprint(script)


def _pack(content: bytes) -> str:
    """Small enough to mail, and inert: no text in it can end the element that holds it."""
    return b64encode(gzip.compress(content, compresslevel=3, mtime=0)).decode()


def _fingerprint(script: bytes) -> str:
    return f"'sha256-{b64encode(sha256(script).digest()).decode()}'"
