"""What the page carries inside itself: its style, its script and its data."""

import gzip
from base64 import b64encode
from hashlib import sha256

import orjson
from markupsafe import Markup

from rankproof.model.paths import TEMPLATES

_CHART_SCRIPTS = ("axes", "frame", "plots", "heat", "explorer")


def page_assets(data: object, with_charts: bool) -> dict[str, Markup]:
    names = ("text", "address", *(_CHART_SCRIPTS if with_charts else ()), "cases", "page")
    script = "".join((TEMPLATES / "script" / f"{name}.js").read_text("utf-8") for name in names)
    assets = {
        "style": "".join((TEMPLATES / "style" / f"{name}.css").read_text("utf-8") for name in ("screen", "print")),
        "script": script,
        "data": _pack(orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)),
        # The browser runs this script and no other, and fetches nothing.
        "policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src data:; "
        f"script-src {_fingerprint(script.encode())}",
    }
    return {name: Markup(content) for name, content in assets.items()}


def _pack(content: bytes) -> str:
    """Small enough to mail, and inert: no text in it can end the element that holds it."""
    return b64encode(gzip.compress(content, compresslevel=3, mtime=0)).decode()


def _fingerprint(script: bytes) -> str:
    return f"'sha256-{b64encode(sha256(script).digest()).decode()}'"
