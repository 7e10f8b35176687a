"""Where a case's inputs and results lie in a C program's array, and how often the program repeats the call."""

from collections.abc import Sequence

from rankproof.model.buffers import Block, Buffers
from rankproof.model.case import Case

MARGIN = 256  # elements around each buffer
_MOST_ROUNDS, _FEWEST_ROUNDS, _BYTES_IN_ALL = 50, 4, 256 * 1024**2


def rounds_for(case: Case) -> int:
    return max(_FEWEST_ROUNDS, min(_MOST_ROUNDS, _BYTES_IN_ALL // max(1, case.bytes * case.ranks)))


def room_for(blocks: Sequence[Block]) -> int:
    return (max((block.end for block in blocks), default=0) // MARGIN + 2) * MARGIN


def block_tables(case: Case, buffers: Sequence[Buffers]) -> list[str]:
    """The tables of where each input and each result lies, and the function that writes them."""
    is_shaped = bool(case.send_type or case.recv_type)

    def entry(rank: int, base: str, block: Block) -> str:
        shape, at = block.shape, block.at + block.shape.start
        numbers = [block.length, block.sources[0], block.sources[-1], block.first]
        numbers += [shape.size, shape.extent, shape.stride] if is_shaped else []
        place = f"{base} {'-' if at < 0 else '+'} {abs(at)}" if at else base
        return f"{{{rank}, {place}, {', '.join(map(str, numbers))}}},"

    def table(name: str, rows: list[list[str]]) -> list[str]:
        lines = [" ".join(row) for row in rows if row]
        if sum(map(len, lines)) < 80:
            return [f"static const struct block {name}[] = {{{' '.join([*lines, '{-1}'])}}};"]
        return [
            f"static const struct block {name}[] = {{",
            *(f"  {line}" for line in lines[:-1]),
            f"  {lines[-1]} {{-1}}}};",
        ]

    inputs = [
        [entry(rank, "RECV" if each.inputs_in_recv else "SEND", block) for block in each.inputs if block.length]
        for rank, each in enumerate(buffers)
    ]
    outputs = [
        [entry(rank, "RECV", block) for block in each.outputs if block.length] for rank, each in enumerate(buffers)
    ]
    at = "b->at + i / b->size * b->extent + i % b->size * b->stride" if is_shaped else "b->at + i"
    of_shape = ", size, extent, stride" if is_shaped else ""
    combining = "for (int r = b->from + 1; r <= b->to; r++) x = combine(x, input(r, b->first + i, round));"
    return [
        "// On `rank`, `length` elements at `at` hold the input of ranks `from` to `to`, from index `first` on.",
        f"struct block {{ int rank; long at, length; int from, to; long first{of_shape}; }};",
        *table("inputs", inputs),
        *table("results", outputs),
        "static void put(T *array, const struct block *b, int rank, int round) {",
        "  for (; b->rank >= 0; b++)",
        "    for (long i = 0; b->rank == rank && i < b->length; i++) {",
        "      T x = input(b->from, b->first + i, round);",
        *([f"      {combining}"] if case.op else []),
        f"      array[{at}] = x;",
        "    }",
        "}",
    ]
