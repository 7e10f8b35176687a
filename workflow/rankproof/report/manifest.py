"""What was tested on what, from the manifest."""

from collections import defaultdict
from io import StringIO
from typing import Any

from ruamel.yaml import YAML

from rankproof.analysis.results import Host, Manifest


def host_kinds(manifest: Manifest) -> list[tuple[list[str], Host]]:
    """Hosts with the same hardware and kernel share a row, so that an odd one stands out."""
    kinds = defaultdict(list)
    for name, host in manifest["hosts"].items():
        gigabytes = round(host["memory_bytes"] / 2**30)
        kinds[host["cpu"], host["cores"], gigabytes, host["kernel"], *host["devices"]].append(name)
    return [(names, manifest["hosts"][names[0]]) for names in kinds.values()]


def config_text(config: dict[str, Any]) -> str:
    yaml, text = YAML(typ="safe"), StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(config, text)
    return text.getvalue()
