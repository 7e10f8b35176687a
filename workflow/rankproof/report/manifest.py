"""What was tested on what, from the manifest."""

from collections import defaultdict

from rankproof.analysis.results import Host, Manifest


def host_kinds(manifest: Manifest) -> list[tuple[list[str], Host]]:
    """Hosts with the same hardware and kernel share a row, so that an odd one stands out."""
    kinds = defaultdict(list)
    for name, host in manifest["hosts"].items():
        gigabytes = round(host["memory_bytes"] / 2**30)
        kinds[host["cpu"], host["cores"], gigabytes, host["kernel"], *host.get("device_names", host["devices"])].append(
            name
        )
    return [(names, manifest["hosts"][names[0]]) for names in kinds.values()]
