// Writing and judging a span on one thread. All here is local to this file, or the linker could mix the units' code.
#include "vector_unit.hpp"

#include <type_traits>

#include "fields.hpp"
#include "tile.hpp"
#include "verdict.hpp"

namespace rankproof::check {
namespace {

// Merges what `work(tile)` finds in each tile.
template <class Work>
rp_verdict over_tiles(const rp_recipe& recipe, const rp_span& span, unsigned char* buffer, const Work& work) {
  rp_verdict total{};
  for (uint64_t at = 0, most = kTileBytes / recipe.itemsize; at < span.count; at += most) {
    const uint64_t count = least(most, span.count - at);
    const Tile tile{(span.first + at) * recipe.scalars, count * recipe.scalars, buffer + at * recipe.itemsize};
    add_verdict(total, work(tile, count * recipe.itemsize), at);
  }
  return total;
}

// The tile's elements as the dtype has them, in one of the two rooms.
template <class Bits>
const unsigned char* elements_of(const rp_recipe& recipe, const Source<Bits>& source, const Tile& tile,
                                 TileRoom<Bits> (&rooms)[2]) {
  const auto* const scalars = reinterpret_cast<unsigned char*>(source.scalars(tile, rooms[0]));
  if (!recipe.first_field) return scalars;
  auto* const stored = reinterpret_cast<unsigned char*>(rooms[1].scalars);
  store_fields(recipe, scalars, tile.count, stored);
  return stored;
}

// No standard fixes the sign of a zero or the bits of a NaN after a reduction, nor whether min and max pass a NaN on.
bool is_as_good(const rp_recipe& recipe, long double actual, long double expected, rp_verdict& verdict) {
  if (expected == expected) return expected == 0 && actual == 0;
  if (actual != actual) return true;
  if (recipe.join != RP_JOIN_MIN && recipe.join != RP_JOIN_MAX) return false;
  verdict.dropped_nan = 1;
  return true;
}

// Whether a scalar, or a pair of fields, is right although some of its bytes may differ.
bool is_right(const rp_recipe& recipe, bool is_reduced, const unsigned char* actual, const unsigned char* expected,
              rp_verdict& verdict) {
  bool right = true;
  const auto compare = [&](uint64_t at, auto zero, const auto& decode) {
    using Value = decltype(zero);
    right &= !memcmp(actual + at, expected + at, kValueBytes<Value>) ||
             (is_reduced &&
              is_as_good(recipe, decode(load<Value>(actual + at)), decode(load<Value>(expected + at)), verdict));
  };
  const auto as_is = [](auto value) { return value; };
  if (recipe.first_field) {
    with_field(recipe.first_field, [&](auto zero) { compare(0, zero, as_is); });
    with_field(recipe.second_field, [&](auto zero) { compare(recipe.second_at, zero, as_is); });
  } else if (recipe.bias) {
    with_bits(recipe, [&](auto zero) { compare(0, zero, [&](auto bits) { return Format(recipe).decode(bits); }); });
  } else {
    right = !memcmp(actual, expected, recipe.width / 8);
  }
  return right;
}

// Counts the elements in which `is_right(scalar)` fails.
template <class IsRight>
void count_wrong(const rp_recipe& recipe, const Tile& tile, rp_verdict& verdict, const IsRight& is_right) {
  for (uint64_t scalar = 0; scalar < tile.count; scalar += recipe.scalars) {
    if (is_right(scalar) && (recipe.scalars == 1 || is_right(scalar + 1))) continue;
    if (!verdict.wrong++) verdict.first_bad = scalar / recipe.scalars;
  }
}

rp_verdict compare_each(const rp_recipe& recipe, bool is_reduced, const Tile& tile, const unsigned char* expected) {
  const uint64_t step = recipe.itemsize / recipe.scalars;
  rp_verdict verdict{};
  count_wrong(recipe, tile, verdict, [&](uint64_t scalar) {
    return is_right(recipe, is_reduced, tile.address + scalar * step, expected + scalar * step, verdict);
  });
  return verdict;
}

// `Stored` holds a scalar in the buffer: its bits, or a long double.
template <class Stored, class Bits>
rp_verdict compare_within_bound(const rp_recipe& recipe, const Source<Bits>& source, const Tile tile) {
  double reference[kTileBytes / sizeof(Stored)];
  source.reference(tile, reference);
  const Bound bound{recipe.low, recipe.high};
  const auto value_at = [actual = tile.address, format = Format(recipe)](uint64_t i) -> double {
    const Stored stored = load<Stored>(actual + i * sizeof(Stored));
    if constexpr (std::is_integral_v<Stored>) return format.decode(stored);
    return stored;
  };
  uint64_t right = 0, digest = 0;
  int64_t worst = 0;  // as bits: they order as the distances do, with NaN on top
  for (uint64_t i = 0; i < tile.count; ++i) {
    const int64_t error = same_bits<int64_t>(fabs(value_at(i) - reference[i]));
    right += bound.holds(value_at(i), reference[i]);
    digest += digest_term(tile.first + i, load<Bits>(tile.address + i * sizeof(Stored)));
    worst = error > worst ? error : worst;
  }
  rp_verdict verdict{0, 0, digest, worst > same_bits<int64_t>(HUGE_VAL) ? HUGE_VAL : same_bits<double>(worst), 0};
  if (right == tile.count) return verdict;
  count_wrong(recipe, tile, verdict, [&](uint64_t i) { return bound.holds(value_at(i), reference[i]); });
  return verdict;
}

void write_span(const rp_data& data, const rp_span& span, unsigned char* buffer, unsigned char flipped_bits) {
  with_bits(*data.recipe, [&](auto zero) {
    const Source<decltype(zero)> source(data, span);
    TileRoom<decltype(zero)> rooms[2];
    over_tiles(*data.recipe, span, buffer, [&](const Tile& tile, uint64_t bytes) {
      join_into(tile.address, elements_of(*data.recipe, source, tile, rooms), bytes,
                [flipped_bits](unsigned char, unsigned char made) { return made ^ flipped_bits; });
      return rp_verdict{};
    });
  });
}

rp_verdict verify_span(const rp_data& data, const rp_span& span, unsigned char* buffer) {
  const rp_recipe& recipe = *data.recipe;
  return with_bits(recipe, [&](auto zero) {
    using Bits = decltype(zero);
    const Source<Bits> source(data, span);
    TileRoom<Bits> rooms[2];
    return over_tiles(recipe, span, buffer, [&](const Tile& tile, uint64_t bytes) {
      if constexpr (sizeof(Bits) == 8) {
        if (rounds(recipe, span) && recipe.first_field) return compare_within_bound<long double>(recipe, source, tile);
      }
      if constexpr (sizeof(Bits) > 1) {
        if (rounds(recipe, span)) return compare_within_bound<Bits>(recipe, source, tile);
      }
      const unsigned char* const expected = elements_of(recipe, source, tile, rooms);
      return memcmp(tile.address, expected, bytes) ? compare_each(recipe, span.reduced, tile, expected) : rp_verdict{};
    });
  });
}

}  // namespace

const VectorUnit VECTOR_UNIT{write_span, verify_span};

}  // namespace rankproof::check
