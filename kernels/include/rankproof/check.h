/* The checker: makes each rank's input and judges outputs, with no stored reference. kernels/check/README.md has
 * the reasoning.
 *
 * A device library may export these functions too, for its own memory and for recipes that have a closed form. */
#ifndef RANKPROOF_CHECK_H
#define RANKPROOF_CHECK_H

#include "rankproof/types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RP_CHECK_MAX_RANKS 16384

/* These three, and rp_recipe, are in the order of rankproof.programs.recipes. */
typedef enum {
  RP_MOVED,
  RP_INTEGER_SUM,
  RP_FLOAT_SUM,
  RP_INTEGER_PRODUCT,
  RP_FLOAT_PRODUCT,
  RP_WINNER,
  RP_LOSER,
  RP_IDLE,
  RP_MASKED,
  RP_TRUTH,
  RP_SPECIAL
} rp_formula;

typedef enum {
  RP_JOIN_NONE,
  RP_JOIN_SUM,
  RP_JOIN_PROD,
  RP_JOIN_MIN,
  RP_JOIN_MAX,
  RP_JOIN_AVG,
  RP_JOIN_BAND,
  RP_JOIN_BOR,
  RP_JOIN_BXOR,
  RP_JOIN_LAND,
  RP_JOIN_LOR,
  RP_JOIN_LXOR,
  RP_JOIN_MINLOC,
  RP_JOIN_MAXLOC,
  RP_JOIN_USER_COMMUTATIVE,
  RP_JOIN_USER_NONCOMMUTATIVE
} rp_join;

typedef enum { RP_AS_IS, RP_AS_INT16, RP_AS_INT32, RP_AS_INT64, RP_AS_FLOAT, RP_AS_DOUBLE, RP_AS_LONG_DOUBLE } rp_field;

/* rankproof.programs.recipes.Recipe says what each number means. */
typedef struct {
  uint64_t formula, join, ranks;
  uint64_t width, digits, bias, is_signed, ones, sign_bit;
  uint64_t itemsize, scalars, first_field, second_field, second_at;
  uint64_t turns, stride, members, lots, neutral, sharing, steady;
  uint64_t mask, offset;
  uint64_t low_mask, turn_over, flip;
  uint64_t share, swing_shift, bonus_mask, halving;
  uint64_t factor, first_mask, second_shift, second_mask;
  uint64_t unit, infinity;
  double low, high;
} rp_recipe;

typedef struct {
  const rp_recipe* recipe;
  uint64_t seed;
  uint64_t iteration;
  uint64_t threads; /* the most to use; values never depend on it */
} rp_data;

/* Elements that lie side by side: those of a rank's input, or of the reduction of the first ranks' inputs. */
typedef struct {
  uint64_t rank;
  uint64_t reduced; /* so many ranks; 0 for the input of `rank` */
  uint64_t first;   /* the index of the first element */
  uint64_t count;
} rp_span;

typedef struct {
  uint64_t wrong;
  uint64_t first_bad;   /* from the start of the span; valid if wrong > 0 */
  uint64_t digest;      /* of the actual bits, where the check allows rounding; else 0 */
  double worst_error;   /* the largest distance from the reference, where the check allows rounding */
  uint64_t dropped_nan; /* whether a min or max left out a NaN, which no standard forbids */
} rp_verdict;

RP_API int32_t rp_check_abi_version(void);

/* Writes the span's values. Where a reduction may round, these are the reference rounded to the dtype. */
RP_API int32_t rp_check_fill(const rp_data* data, const rp_span* span, void* buffer);

/* Writes the bitwise complement of those values, so that no element left unwritten can pass. */
RP_API int32_t rp_check_poison(const rp_data* data, const rp_span* span, void* buffer);

RP_API int32_t rp_check_verify(const rp_data* data, const rp_span* span, const void* buffer, rp_verdict* verdict);

/* Copies from the checker's kind of memory to the host's, and back. */
RP_API int32_t rp_check_read(void* to, const void* buffer, uint64_t bytes);
RP_API int32_t rp_check_write(void* buffer, const void* from, uint64_t bytes);

#ifdef __cplusplus
}
#endif
#endif
