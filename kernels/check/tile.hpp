// A span's scalars, a tile at a time: straight from the formulas, or by joining the inputs of one seat after another.
#pragma once

#include "joins.hpp"
#include "lanes.hpp"
#include "terms.hpp"

namespace rankproof::check {
namespace {

constexpr uint64_t kTileBytes = 4096;  // of elements, which stay in the cache; their scalars take no more
constexpr uint64_t kFetchAhead = 4096;

struct Tile {
  uint64_t first, count;   // in scalars
  unsigned char* address;  // in the buffer that is filled or judged, which is fetched meanwhile
};

// Scalars are made in whole vectors, from the start of a word of noise.
template <class Bits>
struct alignas(64) TileRoom {
  static constexpr uint64_t kPerWord = 8 / sizeof(Bits);

  Bits scalars[(kTileBytes + 128) / sizeof(Bits)];

  Bits* start_of(const Tile& tile) { return scalars + tile.first % kPerWord; }
};

template <class Bits>
__attribute__((noinline)) void evaluate(const Term& term, const Tile& tile, TileRoom<Bits>& room) {
  const uint64_t first_word = tile.first / room.kPerWord,
                 bytes = (tile.first % room.kPerWord + tile.count) * sizeof(Bits);
  const uint64_t key = term.key, stream = term.stream, vectors = (bytes + VECTOR_BYTES - 1) / VECTOR_BYTES;
  const uintptr_t ahead = reinterpret_cast<uintptr_t>(tile.address) + kFetchAhead;
  auto* const out = reinterpret_cast<Vector<Bits>*>(room.scalars);
  const Formulas<Lanes<uint64_t>> source{term.recipe};
  Vector<uint64_t> counters;
  for (int word = 0; word < VECTOR_BYTES / 8; ++word) counters[word] = (first_word + word) * golden;
  // The noise has a loop of its own: a core overlaps the steps of two short loops better than those of a long one.
  for (uint64_t i = 0; i < vectors; ++i, counters += VECTOR_BYTES / 8 * golden) {
    out[i] = Vector<Bits>(source.noise_word(key, stream, counters).bits);
    __builtin_prefetch(reinterpret_cast<const void*>(ahead + i * VECTOR_BYTES / 2));
  }
  with_formula<Lanes<Bits>, Bits>(term, [&](const auto& formula) {
    for (uint64_t i = 0; i < vectors; ++i) {
      out[i] = formula(out[i]).bits;
      __builtin_prefetch(reinterpret_cast<const void*>(ahead + (vectors + i) * VECTOR_BYTES / 2));
    }
  });
}

template <class Bits>
__attribute__((noinline)) Bits* choose(const Choice& choice, const Tile& tile, TileRoom<Bits>& room) {
  const uint32_t turns = choice.within.recipe.turns, first = choice.first_turn, chosen = choice.end_turn - first;
  evaluate(chosen ? choice.within : choice.without, tile, room);
  Bits* const out = room.start_of(tile);
  if (chosen == 0 || chosen == turns) return out;
  TileRoom<Bits> other_room;
  evaluate(choice.without, tile, other_room);
  const Bits* const others = other_room.start_of(tile);
  // Vector units divide no integers. A phase wraps as its turn does, and drifts by less than a step within a tile.
  const uint32_t step = ~0u / turns + 1, end = chosen * step;
  uint32_t phase = (tile.first + choice.turn_of_zero + turns - first) % turns * step;
  for (uint64_t i = 0, count = tile.count; i < count; ++i, phase += step) {
    const Bits keep = 0 - Bits(phase < end);
    out[i] = (out[i] & keep) | (others[i] & ~keep);
  }
  return out;
}

template <class Bits>
class Source {
 public:
  Source(const rp_data& data, const rp_span& span)
      : data_(data), recipe_(*data.recipe), span_(span), is_closed_(has_closed_form(recipe_, span)) {
    if (is_closed_) choice_ = choice_of(data, span);
  }

  // Somewhere in `room`. Where they may round, they are the rounded reference.
  Bits* scalars(const Tile& tile, TileRoom<Bits>& room) const {
    Bits* const out = room.start_of(tile);
    if (is_closed_ && !rounds(recipe_, span_)) {
      choose(choice_, tile, room);
    } else if (recipe_.bias) {
      double exact[kTileBytes / sizeof(Bits)];
      reference(tile, exact);
      join_into(out, exact, tile.count,
                [format = Format(recipe_)](Bits, double each) { return format.encode<Bits>(each); });
    } else {
      each_input(tile, [&](const Bits* inputs, bool is_first) {
        is_first ? void(memcpy(out, inputs, tile.count * sizeof(Bits)))
                 : join_integers(recipe_, out, inputs, tile.count);
      });
    }
    if (span_.reduced && recipe_.join == RP_JOIN_AVG && !recipe_.bias) {
      for (uint64_t i = 0; i < tile.count; ++i) out[i] = integer_average(out[i], recipe_.is_signed, recipe_.ranks);
    }
    return out;
  }

  // Of a reduction of floats.
  __attribute__((noinline)) void reference(const Tile& tile, double* out) const {
    memset(out, 0, tile.count * sizeof(double));
    each_input(tile,
               [&](const Bits* inputs, bool is_first) { join_floats(recipe_, out, inputs, tile.count, is_first); });
    const double ranks = recipe_.ranks;
    for (uint64_t i = 0, count = recipe_.join == RP_JOIN_AVG ? tile.count : 0; i < count; ++i) out[i] /= ranks;
  }

 private:
  // Calls `use(scalars, whether they are the first)` for each input that the reduction joins, in their order. With a
  // closed form, their sum is the only one.
  template <class Use>
  void each_input(const Tile& tile, const Use& use) const {
    const bool by_rank = recipe_.formula == RP_WINNER;
    const uint64_t turns = by_rank ? 1 : recipe_.turns, seats = is_closed_ ? 1 : (span_.reduced + turns - 1) / turns;
    TileRoom<Bits> room;
    for (uint64_t seat = 0; seat < seats; ++seat) {
      const Choice choice = is_closed_ ? choice_
                            : by_rank  ? input_choice(data_, seat)
                                       : seat_choice(data_, seat, 0, least(turns, span_.reduced - seat * turns));
      use(choose(choice, tile, room), seat == 0);
    }
  }

  const rp_data& data_;
  const rp_recipe& recipe_;
  const rp_span& span_;
  const bool is_closed_;
  Choice choice_;
};

}  // namespace
}  // namespace rankproof::check
