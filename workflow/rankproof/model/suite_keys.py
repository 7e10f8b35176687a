"""The keys of a suite that list values for its cases."""

# With the column of cases.csv that each one decides.
AXIS_COLUMNS = {
    "backends": "backend",
    "collectives": "collective",
    "algorithms": "algorithm",
    "sizes": "bytes",
    "counts": "bytes",
    "dtypes": "dtype",
    "ops": "op",
    "roots": "root",
    "groups": "group",
    "offsets": "offset",
    "forms": "form",
    "communicators": "communicator",
    "topologies": "topology",
    "send_types": "send_type",
    "recv_types": "recv_type",
    **{name: name for name in ("ranks", "nodes", "in_place", "strided", "shares", "buffers", "data")},
    **{name: name for name in ("mixed_types", "displacements", "pacing", "thread_level")},
}
