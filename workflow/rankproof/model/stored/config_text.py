"""A config's values as YAML, in the order that they were given."""

import io
from typing import Any

from ruamel.yaml import YAML


def dump_config(values: dict[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(values, text)
    return text.getvalue()
