"""What the logs of an attempt say of its network: what NCCL used, and the first error of any rank."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rankproof.model.stored.records import log_tail

_READ_BYTES = 16 * 1024**2  # connections are made early, and a log with every call in it has no end
_TAIL_BYTES, _LONGEST = 256 * 1024, 400
_NETWORK = re.compile(r"NCCL INFO Using network (.+)")
_CHANNEL = re.compile(r"NCCL INFO (?:Channel|CollNet) .* via (\S.*)")
_NIC_NUMBER = re.compile(r"(?:COLL)?NET/[^/]+/(\d+)")
_NICS = re.compile(r"NCCL INFO NET/(\S+) : Using ([^;\n]+)")
_FUSED_NIC = re.compile(r"NCCL INFO NET/\S+ : Made virtual device \[(\d+)] name=(\S+)")
# NCCL's words, and UCX's. The gravest first: a port that dies also ends the transfers of its peers.
_ERRORS = [
    re.compile(r"NET/IB.*async fatal event"),
    re.compile(r"NET/IB.*Got completion (from peer|with error)|Transport retry count exceeded"),
    re.compile(r"Call to ibv_(create_qp|modify_qp|reg_mr\w*) failed"),
]
_STAMP = re.compile(r"\[(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|\d{10}\.\d+)]")
_AFTERMATH = re.compile(r"FLUSH_ERR|(status=|error )5\b")  # work that an earlier error cancelled


class Connections(NamedTuple):
    network: str = ""  # NCCL's name for it, such as IB or Socket
    transports: tuple[str, ...] = ()
    nics: tuple[str, ...] = ()  # that its channels use


def read_connections(log: Path) -> Connections:
    if not log.exists():
        return Connections()
    with log.open("rb") as file:
        text = file.read(_READ_BYTES).decode(errors="replace")
    network = next(iter(_NETWORK.findall(text)), "").strip()
    listings = [listing for kind, listing in _NICS.findall(text) if (kind == "Socket") == (network == "Socket")]
    names = dict(re.findall(r"\[(\d+)]([^\s:]+)", " ".join(listings)) + _FUSED_NIC.findall(text))
    ways = {way.strip() for way in _CHANNEL.findall(text)}
    numbers = {used[1] for way in ways if (used := _NIC_NUMBER.match(way))}
    transports = {re.sub(r"/\d+[(\[]?\d*[)\]]?(?=/|$)", "", way) for way in ways}
    return Connections(network, tuple(sorted(transports)), tuple(sorted(names.get(n, f"NIC {n}") for n in numbers)))


class NetworkError(NamedTuple):
    log: Path
    line: str


def first_network_error(logs: Iterable[Path]) -> NetworkError | None:
    """Lines without a time stamp, from NCCL before 2.26, go by the order of the logs."""
    found = []
    for log in logs:
        tail = log_tail(log, _TAIL_BYTES)
        # Most of thousands of logs hold none, and one search of the whole is far quicker than one of each line.
        for line in tail.splitlines() if any(pattern.search(tail) for pattern in _ERRORS) else ():
            if "NCCL INFO" in line:  # an error that it recovered from
                continue
            if kinds := [kind for kind, pattern in enumerate(_ERRORS) if pattern.search(line)]:
                stamp = next(iter(_STAMP.findall(line)), "")
                words = " ".join(line.rpartition("NCCL WARN")[2].split())[:_LONGEST]
                found.append(((bool(_AFTERMATH.search(line)), stamp, kinds[0]), NetworkError(log, words)))
    return min(found, key=lambda each: each[0])[1] if found else None
