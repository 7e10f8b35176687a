// Elements that are not simply their scalars: long doubles, and pairs of fields. They may have padding.
#pragma once

#include <cfloat>
#include <cmath>

#include "scalars.hpp"

namespace rankproof::check {
namespace {

// Calls `visit` with a zero of the field's type.
template <class Visitor>
void with_field(uint64_t field, const Visitor& visit) {
  switch (rp_field(field)) {
    case RP_AS_IS: return;
    case RP_AS_INT16: return visit(int16_t{});
    case RP_AS_INT32: return visit(int32_t{});
    case RP_AS_INT64: return visit(int64_t{});
    case RP_AS_FLOAT: return visit(0.0f);
    case RP_AS_DOUBLE: return visit(0.0);
    case RP_AS_LONG_DOUBLE: return visit(0.0L);
  }
}

// x86 leaves 6 bytes of a long double unused.
template <class Field>
constexpr size_t kValueBytes = sizeof(Field) > 8 && LDBL_MANT_DIG == 64 ? 10 : sizeof(Field);

template <class Value>
Value load(const unsigned char* bytes) {
  Value value{};
  memcpy(&value, bytes, kValueBytes<Value>);
  return value;
}

template <class Value>
void store(unsigned char* bytes, Value value) {
  memcpy(bytes, &value, kValueBytes<Value>);
}

// Lays `count` scalars out as the dtype has them, with zeros for padding.
inline void store_fields(const rp_recipe& recipe, const unsigned char* scalars, uint64_t count, unsigned char* out) {
  const uint64_t step = recipe.itemsize / recipe.scalars;
  memset(out, 0, count * step);
  if (!recipe.second_field) {
    for (uint64_t i = 0; i < count; ++i) {
      const long double value = load<double>(scalars + 8 * i);
      store(out + i * step, std::fabs(value) < DBL_MIN ? value / DBL_TRUE_MIN * LDBL_TRUE_MIN : value);
    }
    return;
  }
  for (int half = 0; half < 2; ++half) {
    with_field(half ? recipe.second_field : recipe.first_field, [&](auto zero) {
      for (uint64_t i = 0; i < count; ++i) {
        store(out + i * step + half * recipe.second_at, decltype(zero)(load<int16_t>(scalars + 4 * i + 2 * half)));
      }
    });
  }
}

}  // namespace
}  // namespace rankproof::check
