// What each op does with two runs of scalars.
#pragma once

#include "scalars.hpp"

namespace rankproof::check {
namespace {

template <class Total, class Input, class Join>
void join_into(Total* __restrict totals, const Input* __restrict inputs, uint64_t count, const Join join) {
  for (uint64_t i = 0; i < count; ++i) totals[i] = join(totals[i], inputs[i]);
}

// Where an element has two fields, they are the signed halves of one scalar.
int low_half(uint64_t bits) { return int16_t(bits); }
int high_half(uint64_t bits) { return int16_t(bits >> 16); }

uint32_t complex_product(uint32_t a, uint32_t b) {
  const uint16_t real = low_half(a) * low_half(b) - high_half(a) * high_half(b);
  return real | uint32_t(low_half(a) * high_half(b) + high_half(a) * low_half(b)) << 16;
}

template <class Bits>
void join_integers(const rp_recipe& recipe, Bits* totals, const Bits* inputs, uint64_t count) {
  const Bits sign = recipe.is_signed ? recipe.sign_bit : 0;
  const auto locate = [](int way, Bits a, Bits b) {
    return (low_half(a) == low_half(b) ? high_half(a) < high_half(b) : way * (low_half(a) - low_half(b)) > 0) ? a : b;
  };
#define RP_JOIN(result) join_into(totals, inputs, count, [=](Bits a, Bits b) -> Bits { return result; })
  switch (rp_join(recipe.join)) {
    case RP_JOIN_NONE: return;
    case RP_JOIN_SUM:
    case RP_JOIN_AVG:
    case RP_JOIN_USER_COMMUTATIVE: return RP_JOIN(a + b);
    case RP_JOIN_USER_NONCOMMUTATIVE: return RP_JOIN(a & 1 ? a - b : a + b);
    case RP_JOIN_MIN: return RP_JOIN((a ^ sign) < (b ^ sign) ? a : b);
    case RP_JOIN_MAX: return RP_JOIN((a ^ sign) > (b ^ sign) ? a : b);
    case RP_JOIN_BAND: return RP_JOIN(a & b);
    case RP_JOIN_BOR: return RP_JOIN(a | b);
    case RP_JOIN_BXOR: return RP_JOIN(a ^ b);
    case RP_JOIN_LAND: return RP_JOIN((a != 0) & (b != 0));
    case RP_JOIN_LOR: return RP_JOIN((a | b) != 0);
    case RP_JOIN_LXOR: return RP_JOIN(!a != !b);
    case RP_JOIN_PROD:  // any other product has a closed form
    case RP_JOIN_MINLOC:
    case RP_JOIN_MAXLOC:
      if constexpr (sizeof(Bits) == 4) {
        const int way = recipe.join == RP_JOIN_MAXLOC ? 1 : -1;
        return recipe.join == RP_JOIN_PROD ? RP_JOIN(complex_product(a, b)) : RP_JOIN(locate(way, a, b));
      }
  }
#undef RP_JOIN
}

// A min or a max passes a NaN on.
template <class Bits>
void join_floats(const rp_recipe& recipe, double* totals, const Bits* inputs, uint64_t count, bool is_first) {
  const auto join = [&](auto operation) {
    join_into(totals, inputs, count, [operation, format = Format(recipe)](double total, Bits input) {
      return operation(total, format.decode(input));
    });
  };
  if (is_first) return join([](double, double b) { return b; });
  if (recipe.join == RP_JOIN_PROD) return join([](double a, double b) { return a * b; });
  if (recipe.join == RP_JOIN_MIN) return join([](double a, double b) { return (a < b) | (a != a) ? a : b; });
  if (recipe.join == RP_JOIN_MAX) return join([](double a, double b) { return (a > b) | (a != a) ? a : b; });
  join([](double a, double b) { return a + b; });
}

}  // namespace
}  // namespace rankproof::check
