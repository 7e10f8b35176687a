"""The demo's data, which its ranks and its command must agree on."""

from pathlib import Path

ALGORITHMS = ("put", "get", "ring")
COUNT = 256  # int32 elements per rank


def sent_by(rank: int) -> list[int]:
    return [rank * 1000 + index for index in range(COUNT)]


def received_file(folder: Path, algorithm: str, rank: int) -> Path:
    return folder / f"{algorithm}-{rank}.int32"
