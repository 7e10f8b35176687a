"""Where a program's inputs and results lie in the buffers of its C text."""

from collections.abc import Sequence

from rankproof.programs.buffers import Block, Buffers


def block_tables(buffers: Sequence[Buffers], reduces: bool) -> list[str]:
    """The tables of where each input and each result lies, and the function that writes them. `buffers` are by rank."""
    blocks = [block for each in buffers for buffer in each.each for block in buffer.given + buffer.results]
    is_shaped = any(block.shape.name for block in blocks)

    def entry(rank: int, block: Block) -> str:
        shape = block.shape
        numbers = [rank, block.at + shape.start, block.length, block.sources[0], block.sources[-1], block.first]
        numbers += [shape.size, shape.extent, shape.stride] if is_shaped else []
        return f"{{{', '.join(map(str, numbers))}}},"

    def table(name: str, rows: list[list[str]]) -> list[str]:
        lines = [" ".join(row) for row in rows if row]
        if sum(map(len, lines)) < 80:
            return [f"static const struct block {name}[] = {{{' '.join([*lines, '{-1}'])}}};"]
        return [
            f"static const struct block {name}[] = {{",
            *(f"  {line}" for line in lines[:-1]),
            f"  {lines[-1]} {{-1}}}};",
        ]

    inputs = [[entry(rank, block) for block in each.each[0].given] for rank, each in enumerate(buffers)]
    outputs = [[entry(rank, block) for block in each.each[-1].results] for rank, each in enumerate(buffers)]
    at = "b->at + i / b->size * b->extent + i % b->size * b->stride" if is_shaped else "b->at + i"
    of_shape = ", size, extent, stride" if is_shaped else ""
    combining = "for (int r = b->from + 1; r <= b->to; r++) x = combine(x, input(r, b->first + i, iteration));"
    return [
        "// On `rank`, `length` elements at `at` hold the input of ranks `from` to `to`, from index `first` on.",
        f"struct block {{ int rank; long at, length; int from, to; long first{of_shape}; }};",
        *table("inputs", inputs),
        *table("results", outputs),
        "static void put(T *buffer, const struct block *b, int rank, int iteration) {",
        "  for (; b->rank >= 0; b++)",
        "    for (long i = 0; b->rank == rank && i < b->length; i++) {",
        "      T x = input(b->from, b->first + i, iteration);",
        *([f"      {combining}"] if reduces else []),
        f"      buffer[{at}] = x;",
        "    }",
        "}",
    ]
