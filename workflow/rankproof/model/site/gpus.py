"""NVIDIA's architectures, and the products that have them."""

import re

SOCS = tuple(f"sm_{number}" for number in (75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121))
_PRODUCTS = {
    "sm_75": "t4",
    "sm_80": "a30 a100 a800",
    "sm_86": "a10 a40",
    "sm_89": "l4 l20 l40 l40s",
    "sm_90": "h20 h100 h200 h800 gh200",
    "sm_100": "b200 gb200",
    "sm_103": "b300 gb300",
}


def soc_of_product(name: str) -> str | None:
    """Of `H100`, or of a name as the driver gives it, such as `NVIDIA A100-SXM4-80GB`."""
    words = re.findall(r"[a-z0-9]+", name.lower())
    return next((soc for soc, products in _PRODUCTS.items() if set(products.split()) & set(words)), None)
