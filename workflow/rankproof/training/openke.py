"""OpenKE folders: names with their ids, then triples of ids in the order head, tail, relation."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rankproof.model.common.errors import UsageError
from rankproof.training.graph import SPLITS, Graph
from rankproof.training.lines import DataError, Line, quote, read_lines

FILES = ("entity2id.txt", "relation2id.txt", *(f"{split}2id.txt" for split in SPLITS))


def read_openke(folder: Path, files: Mapping[str, Path]) -> Graph:
    """`files` are the folder's, by lower-case name."""
    if missing := [name for name in FILES if name not in files]:
        raise UsageError(f"{folder} looks like an OpenKE folder, but has no {', '.join(missing)}")
    entities, relations = (_read_names(files[name]) for name in FILES[:2])
    train, valid, test = (_read_triples(files[name], len(entities), len(relations)) for name in FILES[2:])
    types = files.get("type_constrain.txt")
    constraints = _read_constraints(types, len(entities), len(relations)) if types else None
    return Graph(entities, relations, train, valid, test, constraints)


def _counted_lines(path: Path, lines_each: int = 1) -> list[Line]:
    """The lines after the opening count, which must agree with them if it is there."""
    lines = [(number, line.strip()) for number, line in read_lines(path)]
    if lines and lines[0][1].isdecimal():
        (number, count), lines = lines[0], lines[1:]
        if len(count) > 18 or int(count) * lines_each != len(lines):
            each = f" ({lines_each} lines each)" if lines_each > 1 else ""
            raise DataError(path, number, f"the count is {count:.20}{each}, but {len(lines)} lines follow")
    if not lines:
        raise UsageError(f"{path} is empty")
    return lines


def _id(path: Path, number: int, text: str, kind: str, count: int) -> int:
    if not (text.isdecimal() and len(text) <= 18 and int(text) < count):
        raise DataError(path, number, f"{quote(text)} is no {kind} id; they run from 0 to {count - 1}")
    return int(text)


def _read_names(path: Path) -> list[str]:
    lines = _counted_lines(path)
    names = [""] * len(lines)
    for number, line in lines:
        fields = line.rsplit(maxsplit=1)
        if len(fields) != 2:
            raise DataError(path, number, f"expected a name, a tab and an id, but found {quote(line)}")
        place = _id(path, number, fields[1], "valid", len(names))
        if names[place]:
            raise DataError(path, number, f"id {place} already belongs to {quote(names[place])}")
        names[place] = fields[0]
    return names


def _read_triples(path: Path, entities: int, relations: int) -> np.ndarray:
    ids: list[int] = []
    for number, line in _counted_lines(path):
        fields = line.split()
        if len(fields) != 3:
            raise DataError(path, number, f"expected head, tail and relation ids, but found {quote(line)}")
        ids += (
            _id(path, number, fields[0], "entity", entities),
            _id(path, number, fields[2], "relation (the third column)", relations),
            _id(path, number, fields[1], "entity", entities),
        )
    return np.array(ids, np.int64).reshape(-1, 3)


def _read_constraints(path: Path, entities: int, relations: int) -> tuple[np.ndarray, np.ndarray]:
    """A relation's first line lists its heads, and its second its tails."""
    sides: tuple[list[tuple[int, int]], ...] = ([], [])
    seen = [0] * relations
    for number, line in _counted_lines(path, lines_each=2):
        first, *rest = line.split()
        relation = _id(path, number, first, "relation", relations)
        if rest[:1] != [str(len(rest) - 1)]:
            raise DataError(path, number, f"expected a relation id, a count and so many ids, but found {quote(line)}")
        if seen[relation] == 2:
            raise DataError(path, number, f"relation {relation} already has its heads and tails")
        sides[seen[relation]].extend((relation, _id(path, number, text, "entity", entities)) for text in rest[1:])
        seen[relation] += 1
    if min(seen) < 2:
        raise UsageError(f"{path} lacks the heads or tails of relation {seen.index(min(seen))}")
    heads, tails = (np.unique(np.array(side, np.int64).reshape(-1, 2), axis=0) for side in sides)
    return heads, tails
