"""Text files with a head, a relation and a tail on each line, as editors and spreadsheets save them."""

import csv
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from itertools import chain, dropwhile
from operator import not_
from pathlib import Path

from rankproof.model.common.errors import UsageError
from rankproof.training.lines import DataError, Line, quote, read_lines

Triple = tuple[str, str, str]

# In order of preference: names often hold spaces and commas, and hardly ever tabs.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_HEADINGS = [
    re.compile(rf"(?:{words})s?(?:[ _-]?(?:id|name|label|entity|node|type))?", re.IGNORECASE)
    for words in (
        "h|head|s|subj|subject|source|src|from|e1|entity[ _]?1",
        "r|rel|relation|relationship|p|pred|predicate|property|edge",
        "t|tail|o|obj|object|target|dst|destination|to|e2|entity[ _]?2",
    )
]
_OPENING_LINES = 50  # where the separator and a header are looked for
_ADD_HEADER = "start the file with a header that names the columns head, relation and tail"


def read_triples(path: Path) -> list[Triple]:
    lines = read_lines(path)
    opening = lines[:_OPENING_LINES]
    separator = max(_SEPARATORS, key=lambda candidate: _fit(opening, candidate))
    header = _find_header(opening, separator)
    start, headings = header or (0, [])
    columns = _columns(headings)
    triples: list[Triple] = []
    first_number = 0
    for number, line in lines[start:]:
        fields = _fields(line, separator)
        if not fields or fields == headings or line.lstrip().startswith("# "):
            continue
        if columns is None:
            names = fields if fields[0] else _without_margin(fields)
        else:
            names = [fields[column] for column in columns] if max(columns) < len(fields) <= len(headings) else []
        if len(names) == 3 and all(names):
            triples.append((names[0], names[1], names[2]))
            first_number = first_number or number
        elif not line.startswith("#"):
            expected = f"expected a head, a relation and a tail, separated by {_SEPARATORS[separator]}"
            advice = f"; if there are more columns, {_ADD_HEADER}" if columns is None and len(names) > 3 else ""
            raise DataError(path, number, f"{expected}, but found {quote(line)}{advice}")
    if not triples:
        raise UsageError(f"{path} holds no triples")
    if columns is None:
        _refuse_other_layouts(path, first_number, triples)
    return triples


def _fields(line: str, separator: str) -> list[str]:
    """Without the empty cells that spreadsheets leave at the end."""
    line = unicodedata.normalize("NFC", line).replace("\N{NO-BREAK SPACE}", " ")
    fields = line.split(None if separator == " " else separator)
    if '"' in line:
        # A name such as `"Weird Al" Yankovic` is no CSV quoting, and stands as it is.
        with suppress(csv.Error):
            fields = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True))
    fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _without_margin(fields: list[str]) -> list[str]:
    return list(dropwhile(not_, fields))


def _fit(lines: list[Line], separator: str) -> tuple[bool, bool, int]:
    """How well a separator explains the lines: by a header, by giving three cells, or by being there at all."""
    widths = [len(_without_margin(_fields(line, separator))) for _, line in lines]
    present = sum(width > 1 for width in widths) * 2 > len(widths)
    if separator == "\t" and present:
        return True, True, len(widths)
    return present and _find_header(lines, separator) is not None, widths.count(3) * 2 > len(widths), present


def _columns(headings: list[str]) -> list[int] | None:
    """Where the head, the relation and the tail are, if these cells are a header."""
    found = [[place for place, cell in enumerate(headings) if name.fullmatch(cell.strip("#: "))] for name in _HEADINGS]
    return [places[0] for places in found] if all(len(places) == 1 for places in found) else None


def _find_header(lines: list[Line], separator: str) -> tuple[int, list[str]] | None:
    """A header may follow titles and comments, but no triple."""
    for place, (_, line) in enumerate(lines):
        fields = _fields(line.removeprefix("# "), separator)
        if columns := _columns(fields):
            # `e1 r e2` is a triple like any other if more triples use the relation r.
            others = (other for _, line in lines[place + 1 :] if (other := _fields(line, separator)) != fields)
            is_triple = any(other[columns[1] :][:1] == [fields[columns[1]]] for other in others)
            return None if is_triple else (place + 1, fields)
        if sum(map(bool, fields)) >= 3 and not line.startswith("#"):
            break
    return None


def _refuse_other_layouts(path: Path, first_number: int, triples: list[Triple]) -> None:
    """With no header to go by, two slips would read as a valid but different graph."""
    if len(triples) < _OPENING_LINES:
        return
    first, middle, last = (set(column) for column in zip(*triples[1:], strict=True))
    for where, relations, entities in (("last", last, first), ("first", first, last)):
        if len(middle & entities) * 4 > len(middle) and relations.isdisjoint(entities | middle):
            raise DataError(path, first_number, f"the relations seem to be in the {where} column; {_ADD_HEADER}")
    if (first | middle | last).isdisjoint(triples[0]) and _lone_triples_are_rare(triples[1:]):
        raise DataError(
            path,
            first_number,
            f"{quote(' '.join(triples[0]))} may be a header, as no other line uses its names; {_ADD_HEADER}",
        )


def _lone_triples_are_rare(triples: list[Triple]) -> bool:
    """A lone triple shares no name with any other."""
    uses = Counter(chain.from_iterable(triples))
    return sum(all(uses[name] == 1 for name in triple) for triple in triples) * _OPENING_LINES < len(triples)
