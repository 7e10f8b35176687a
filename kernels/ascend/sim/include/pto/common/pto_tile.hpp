// The model's tensors, which lie in device memory, and tiles, which lie in a core's unified buffer.
#pragma once

#include <array>
#include <cstdint>

namespace pto {

constexpr int DYNAMIC = -1;

enum class Layout { ND };
enum class BLayout { RowMajor };
enum class TileType { Vec };

struct Dimensions {
  Dimensions(int64_t d0, int64_t d1, int64_t d2, int64_t d3, int64_t d4) : values{d0, d1, d2, d3, d4} {}
  std::array<int64_t, 5> values;
};

template <int, int, int, int, int>
struct Shape : Dimensions {
  using Dimensions::Dimensions;
};

template <int, int, int, int, int>
struct Stride : Dimensions {
  using Dimensions::Dimensions;
};

struct AnyTensor {
  void* start;
  uint64_t element_bytes;
  Dimensions shape, stride;
};

template <class Element, class ShapeType, class StrideType, Layout>
struct GlobalTensor : AnyTensor {
  GlobalTensor(Element* start, const ShapeType& shape, const StrideType& stride)
      : AnyTensor{start, sizeof(Element), shape, stride} {}
};

struct AnyTile {
  uint64_t bytes;
  uint64_t valid_bytes;
  uint64_t address = UINT64_MAX;
};

template <TileType, class Element, int Rows, int Columns, BLayout = BLayout::RowMajor, int = Rows, int = Columns>
struct Tile : AnyTile {
  static_assert(Rows == 1, "the model has only tiles of one row");
  static_assert(Columns * sizeof(Element) % 32 == 0, "a tile's row is a multiple of 32 bytes");
  Tile() : Tile(Rows, Columns) {}
  Tile(unsigned rows, unsigned columns) : AnyTile{Columns * sizeof(Element), rows * columns * sizeof(Element)} {}
};

}  // namespace pto
