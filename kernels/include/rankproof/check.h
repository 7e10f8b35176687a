/* The checker: makes each rank's input and judges outputs, with no stored reference.
 *
 * A value is a function of (data, source, index), where source is a rank, meaning that rank's input, or
 * RP_REDUCED, meaning the reduction of all inputs. A device library may export the fill and verify functions too,
 * for exact data in its own memory. */
#ifndef RANKPROOF_CHECK_H
#define RANKPROOF_CHECK_H

#include "rankproof/types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RP_REDUCED (-1)
#define RP_CHECK_MAX_RANKS 16384

typedef enum { RP_EXACT, RP_RANDOM } rp_data_kind;

typedef struct {
  uint64_t seed;
  uint64_t iteration;
  int32_t kind;
  int32_t dtype;
  int32_t op; /* RP_NO_OP for a collective that only moves data */
  int32_t ranks;
  int32_t threads; /* the most to use; values never depend on it */
} rp_data;

typedef struct {
  int32_t source;
  uint64_t first; /* the index, in the source, of the buffer's element 0 */
  uint64_t count;
} rp_span;

typedef struct {
  uint64_t wrong;
  uint64_t first_bad; /* from the start of the span; valid if wrong > 0 */
  uint64_t digest;    /* of the actual bits, where the check allows rounding; 0 where it is bit for bit */
  double worst_error; /* the largest distance from the reference, where the check allows rounding */
} rp_verdict;

RP_API int32_t rp_check_abi_version(void);

/* Writes the span's values. Where a reduction may round, these are the reference rounded to the dtype. */
RP_API int32_t rp_check_fill(const rp_data* data, const rp_span* span, void* buffer);

/* Writes the bitwise complement of those values, so that no element left unwritten can pass. */
RP_API int32_t rp_check_poison(const rp_data* data, const rp_span* span, void* buffer);

RP_API int32_t rp_check_verify(const rp_data* data, const rp_span* span, const void* buffer, rp_verdict* verdict);

/* Consecutive iterations after which every rank has decided some element of a reduction of `count` > 0 elements. */
RP_API uint64_t rp_check_iterations_to_cover(const rp_data* data, uint64_t count);

/* 0 if the rounding bound of this data is so wide that a dropped rank could hide within it. */
RP_API int32_t rp_check_sees_dropped_rank(const rp_data* data);

#ifdef __cplusplus
}
#endif
#endif
