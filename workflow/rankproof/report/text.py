"""Numbers as people read them, and users' text made safe to show."""

import re
from datetime import datetime

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# What XML cannot hold, what a terminal would obey, and what turns the direction of the text around it.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&#$!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", _COLOUR_CODE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def clip(text: str, limit: int) -> str:
    """Cut out the middle: a message says most at its start, and a log at its end."""
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-(limit // 2) :]}"


def one_line(text: str, limit: int = 400) -> str:
    return " ".join(printable(clip(text, limit)).split())


def markdown_text(text: object) -> str:
    """Text that stays text inside a line or a table cell, and mentions nobody in a pull request."""
    return _MARKDOWN.sub(r"\\\g<0>", one_line(str(text))).replace("@", "@\u2060")


def markdown_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{printable(text)}\n{fence}"


def figure(value: float | None) -> str:
    """Three significant digits, without an exponent for large values."""
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def duration(time_us: float | None) -> str:
    if time_us is None:
        return ""
    scale, unit = (1e6, "s") if time_us >= 1e6 else (1e3, "ms") if time_us >= 1e3 else (1, "µs")
    return f"{figure(time_us / scale)} {unit}"


def percent(share: float | None, sign: str = "") -> str:
    return "" if share is None else f"{share:{sign}.1%}"


def moment(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).strftime("%Y-%m-%d %H:%M %Z").strip() if timestamp else ""
