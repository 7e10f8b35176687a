"""Sizes as people type and read them."""

import re
from decimal import Decimal

_SIZE = re.compile(r"(\d{1,30}(?:\.\d+)?(?:e\+?\d{1,2})?)\s*(?:([kmgt])i?)?(?:b|bytes?)?", re.IGNORECASE)
_PREFIXES = " kmgt"


def parse_size(text: object) -> int:
    """Read `4096`, `64M`, `64MiB` or `64 mb`. Every suffix is a power of 1024, as in nccl-tests."""
    match = _SIZE.fullmatch(str(text).strip())
    if not match:
        raise ValueError(f"{text!r} is not a size; write a number with K, M, G or T if you like, such as 24 or 64M")
    size = Decimal(match[1]) * 1024 ** _PREFIXES.index((match[2] or " ").lower())
    if size != size.to_integral_value():
        raise ValueError(f"{text!r} is not a whole number; write it in a smaller unit")
    return int(size)


def format_size(size_bytes: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(size_bytes) < 1023.5:
            return f"{size_bytes:.4g} {unit}"
        size_bytes /= 1024
    return f"{size_bytes:.4g} TiB"
