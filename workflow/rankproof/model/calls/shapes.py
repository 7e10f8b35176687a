"""MPI's derived datatypes, as ways to lay elements out. Distances are in elements."""

from typing import NamedTuple


class Shape(NamedTuple):
    """Element i lies at `start + i // size * extent + i % size * stride`."""

    name: str
    size: int  # elements in one instance of the type
    extent: int  # from one instance to the next
    start: int = 0
    stride: int = 1
    lower_bound: int = 0  # where its extent begins

    def reach(self, length: int) -> tuple[int, int]:
        """The place of the lowest of so many elements, and the place after the highest."""
        if not length:
            return 0, 0
        last_member = (self.size - 1) * self.stride
        last_instance = (length // self.size - 1) * self.extent
        return self.start + min(0, last_member), self.start + last_instance + max(0, last_member) + 1


PREDEFINED, COLUMN = "", "column"
STRIDED = "resized"  # a tensor with a gap after each element lies as this type does
DISPLACEMENTS = ("packed", "gaps", "reversed")  # of the blocks in a buffer
MOST_SPREAD = 3  # places that an element takes, with its share of the gaps
MOST_OVERHANG = 4  # places by which an instance can lie outside its extent
MOST_WASTE = 16  # places for a gap before a block, and for its overhang

# From simple to complex. `programs.mpi_setup` has the calls that make each.
_SHAPES = {
    shape.name: shape
    for shape in (
        Shape(PREDEFINED, 1, 1),
        Shape("contiguous", 2, 2),
        Shape("vector", 2, 3, stride=2),
        Shape("resized", 1, 2),
        Shape("reversed", 3, 3, start=2, stride=-1),
        Shape("offset", 2, 2, start=3, lower_bound=3),
        Shape("negative_offset", 2, 2, start=-3, lower_bound=-3),
        Shape("wide_bounds", 2, 5, stride=2, lower_bound=-1),
        Shape("struct", 2, 3, start=3, stride=-2, lower_bound=1),
    )
}
TYPES = (*_SHAPES, COLUMN)


def shape_of(name: str, length: int) -> Shape:
    """A column is one instance that holds a whole block."""
    if name == COLUMN:
        return Shape(COLUMN, max(1, length), 2 * max(1, length) - 1, stride=2)
    return _SHAPES[name]
