"""What the page carries inside itself: its style, its script, BokehJS and its data."""

import gzip
from base64 import b64encode
from hashlib import sha256
from importlib.metadata import distribution
from pathlib import Path

import orjson
from markupsafe import Markup

from rankproof.model.common.paths import TEMPLATES

_CHART_SCRIPTS = ("bokeh", "plots", "heat", "explorer")
_BOKEH = "bokeh/server/static/js/bokeh.min.js"


def page_assets(data: object, with_charts: bool) -> dict[str, Markup]:
    names = ("text", "address", *(_CHART_SCRIPTS if with_charts else ()), "cases", "page")
    script = "".join((TEMPLATES / "script" / f"{name}.js").read_text("utf-8") for name in names)
    # Read without importing bokeh, which is slow. Not packed either: that would cost time to write and to open.
    bokeh = Path(str(distribution("bokeh").locate_file(_BOKEH))).read_text("utf-8") if with_charts else ""
    assets = {
        "style": "".join((TEMPLATES / "style" / f"{name}.css").read_text("utf-8") for name in ("screen", "print")),
        "script": script,
        "bokeh": bokeh,
        "data": _pack(orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)),
        # The browser runs these two scripts and no other, and fetches nothing.
        "policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
        f"script-src {_fingerprint(script)} {_fingerprint(bokeh)}",
    }
    return {name: Markup(content) for name, content in assets.items()}


def _pack(content: bytes) -> str:
    """Small enough to mail, and inert: no text in it can end the element that holds it."""
    return b64encode(gzip.compress(content, compresslevel=3, mtime=0)).decode()


def _fingerprint(script: str) -> str:
    return f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
