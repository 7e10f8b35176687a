"""From a path to a graph."""

import logging
import os
import unicodedata
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rankproof.model.common.errors import UsageError
from rankproof.training import openke
from rankproof.training.graph import Graph, split_triples
from rankproof.training.lines import quote
from rankproof.training.triple_files import Triple, read_triples

_STEMS = (("train", "training"), ("valid", "validation", "val", "dev"), ("test", "testing"))
_SUFFIXES = (".tsv", ".txt", ".csv", ".tab", "")


def read_graph(path: str | os.PathLike[str]) -> Graph:
    """Read an OpenKE folder, a folder of train, valid and test files, or one file, which is split 90:5:5."""
    path = Path(path).expanduser()
    if path.name.lower() in openke.FILES:
        raise UsageError(f"{path} is one file of an OpenKE folder; give the folder")
    try:
        if path.is_file():
            entities, relations, (triples,) = _number(path, [read_triples(path)])
            train, valid, test = split_triples(triples, path)
            return Graph(entities, relations, train, valid, test)
        files = {file.name.lower(): file for file in path.iterdir() if file.is_file()}
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from error
    if "train2id.txt" in files:
        return openke.read_openke(path, files)
    splits = [read_triples(_find(path, files, stems)) for stems in _STEMS]
    entities, relations, (train, valid, test) = _number(path, splits)
    return Graph(entities, relations, train, valid, test)


def _find(folder: Path, files: Mapping[str, Path], stems: tuple[str, ...]) -> Path:
    found = [files[stem + suffix] for stem in stems for suffix in _SUFFIXES if stem + suffix in files]
    if not found:
        raise UsageError(
            f"{folder} has no {stems[0]}.tsv, .txt or .csv. Give a folder with train, valid and test files, an OpenKE "
            "folder (train2id.txt and the rest), or a single file to have it split"
        )
    if len(found) > 1:
        raise UsageError(f"{folder} has both {found[0].name} and {found[1].name}; keep one")
    return found[0]


def _number(path: Path, splits: list[list[Triple]]) -> tuple[list[str], list[str], list[np.ndarray]]:
    """Ids follow the sorted names, so they do not depend on the order of the lines."""
    entities = sorted({name for triples in splits for head, _, tail in triples for name in (head, tail)})
    relations = sorted({relation for triples in splits for _, relation, _ in triples})
    _warn_of_lookalikes(path, "entities", entities)
    _warn_of_lookalikes(path, "relations", relations)
    entity, relation = ({name: place for place, name in enumerate(names)} for names in (entities, relations))
    arrays = [np.array([(entity[h], relation[r], entity[t]) for h, r, t in triples], np.int64) for triples in splits]
    return entities, relations, arrays


def _warn_of_lookalikes(path: Path, kind: str, names: list[str]) -> None:
    """They may be a slip, but real graphs have them too, so they are neither merged nor refused."""
    firsts: dict[str, str] = {}
    pairs = [
        (first, name)
        for name in names
        if (first := firsts.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)) != name
    ]
    if pairs:
        more = f" (and {len(pairs) - 1} more such pairs)" if len(pairs) > 1 else ""
        logging.getLogger(__name__).warning(
            "%s: %s and %s count as two %s%s; if they are one, spell them alike",
            path,
            *map(quote, pairs[0]),
            kind,
            more,
        )
