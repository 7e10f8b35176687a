// Exact data, a tile at a time.
#include "exact.hpp"

#include <algorithm>

#include "tile.hpp"

namespace rankproof::check {
namespace {

static_assert(kBlockElements % kTileElements == 0);

// Loops work in whole lines, so that they need no code for a remainder. Between runs of lines the buffer is fetched,
// so that memory and arithmetic overlap.
constexpr uint32_t kLineBytes = 64, kRunLines = 16, kPrefetchBytes = 2048;

struct Lines {
  uint32_t offset;  // of their first element, in its block
  uint32_t count;
  bool writes;  // or compares
  char* bytes;
  uintptr_t address;  // in the buffer that is filled or judged
};

// False if the lines were compared, and differ.
template <class E, class Formula, class Word = typename E::Word>
RP_PORTABLE bool over_lines(const Recipe& recipe, const Block& block, const Formula& formula, const Lines& lines) {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
  constexpr uint32_t width = 8 * sizeof(typename E::Bits), per_word = E::word_width / width;
  alignas(kLineBytes) Word noise[per_word][kRunLines * kLineBytes / sizeof(Word)];
  // Narrow elements are made a word at a time, or compilers would narrow every operand on its own.
  const auto word_at = [&](size_t i, const Cursor<Word>& at) RP_INLINED {
    Word word = 0;
#pragma GCC unroll 4
    for (uint32_t part = 0; part < per_word; ++part) {
      word |= (formula(recipe, block, Cursor<Word>(block, at, part), noise[part][i]) & Word(low_bits(width)))
              << part * width;
    }
    return word;
  };
  Word differences = 0;
  for (uint32_t start = 0; start < lines.count; start += kRunLines) {
    const size_t done = start * kLineBytes,
                 words = std::min(kRunLines, lines.count - start) * (kLineBytes / sizeof(Word));
    char* const bytes = lines.bytes + done;
    for (uint32_t line = 0; line < kRunLines; ++line) {
      __builtin_prefetch(reinterpret_cast<const void*>(lines.address + done + kPrefetchBytes + line * kLineBytes));
    }
    const auto each_word = [&](const auto& visit) RP_INLINED {
      Cursor<Word> at(block, lines.offset + done / sizeof(typename E::Bits));
#pragma GCC unroll 1
      for (size_t i = 0; i < words; ++i, at = Cursor<Word>(block, at, per_word)) visit(i, at);
    };
    // The noise has a loop of its own: a core overlaps the steps of two short loops better than those of a long one.
    each_word([&](size_t i, const Cursor<Word>& at) RP_INLINED {
#pragma GCC unroll 4
      for (uint32_t part = 0; part < per_word; ++part) noise[part][i] = Cursor<Word>(block, at, part).noise(block);
    });
    if (lines.writes) {
      each_word([&](size_t i, const Cursor<Word>& at) RP_INLINED {
        const Word word = word_at(i, at);
        memcpy(bytes + i * sizeof word, &word, sizeof word);
      });
    } else {
      each_word([&](size_t i, const Cursor<Word>& at) RP_INLINED {
        Word found;
        memcpy(&found, bytes + i * sizeof found, sizeof found);
        differences |= found ^ word_at(i, at);
      });
    }
  }
  return !differences;
}

bool over_lines(const Recipe& recipe, const Block& block, int32_t source, const Lines& lines) {
  bool same = true;
  with_element(recipe.format, [&](auto element) {
    using E = decltype(element);
    with_formula<E>(recipe, source, [&](auto formula) {
      vectorised([=, &same] { same = over_lines<E>(recipe, block, formula, lines); });
    });
  });
  return same;
}

bool over_tile(const Recipe& recipe, const Tile& tile, bool writes, char* bytes) {
  const Block block = make_block(recipe, tile.source, tile.first);
  const uint32_t itemsize = recipe.format.width / 8, offset = tile.first % kBlockElements;
  const uint32_t rest = tile.count * itemsize % kLineBytes, whole = tile.count * itemsize - rest;
  const Lines lines{offset, whole / kLineBytes, writes, bytes, tile.address};
  if (whole && !over_lines(recipe, block, tile.source, lines)) return false;
  if (!rest) return true;
  char last[kLineBytes];
  over_lines(recipe, block, tile.source, {offset + whole / itemsize, 1, true, last, tile.address});
  if (!writes) return !memcmp(bytes + whole, last, rest);
  memcpy(bytes + whole, last, rest);
  return true;
}

void values(const Recipe& recipe, const Tile& tile, void* out) {
  over_tile(recipe, tile, true, static_cast<char*>(out));
}

bool equals(const Recipe& recipe, const Tile& tile) {
  return over_tile(recipe, tile, false, reinterpret_cast<char*>(tile.address));
}

void reference(const Recipe& recipe, const Tile& tile, double* out) {
  with_element(recipe.format, [&](auto element) {
    using E = decltype(element);
    if constexpr (E::is_float) {
      typename E::Bits sums[kTileElements];
      values(recipe, tile, sums);
      vectorised([&sums, out, count = tile.count, format = recipe.format, ranks = recipe.ranks] {
        for (uint32_t i = 0; i < count; ++i) out[i] = to_double(format, sums[i]) / ranks;
      });
    }
  });
}

bool sees_dropped_rank(const Recipe& recipe) { return !average_vanishes(recipe); }

}  // namespace

const Generator kExact{make_recipe, values, equals, reference, sees_dropped_rank};

}  // namespace rankproof::check
