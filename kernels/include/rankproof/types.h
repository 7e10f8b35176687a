/* Codes shared by the kernels and the checker. rankproof.model.dtypes has the same rows in the same order. */
#ifndef RANKPROOF_TYPES_H
#define RANKPROOF_TYPES_H

#include <stdint.h>

#define RP_ABI_VERSION 1
#define RP_API __attribute__((visibility("default")))

typedef enum {
  RP_OK = 0,
  RP_INVALID_ARGUMENT,
  RP_UNSUPPORTED,
  RP_TIMEOUT,
  RP_OUT_OF_MEMORY,
  RP_SYSTEM_ERROR /* the OS, a driver, a device or a bootstrap callback failed */
} rp_status;

/* A row's place is its code, so a new one goes last. The build then stops wherever it needs code of its own.
 * ROW(name, bytes, binary digits that are exact, bias of the exponent or 0 for an integer, whether it has a sign) */
#define RP_DTYPES(ROW)           \
  ROW(RP_INT8, 1, 7, 0, 1)       \
  ROW(RP_UINT8, 1, 8, 0, 0)      \
  ROW(RP_INT32, 4, 31, 0, 1)     \
  ROW(RP_INT64, 8, 63, 0, 1)     \
  ROW(RP_FLOAT16, 2, 11, 15, 1)  \
  ROW(RP_BFLOAT16, 2, 8, 127, 1) \
  ROW(RP_FLOAT32, 4, 24, 127, 1) \
  ROW(RP_FLOAT64, 8, 53, 1023, 1)

/* Types that other libraries have, and our kernels and checker lack. ROW(name, bytes) */
#define RP_OTHER_DTYPES(ROW) \
  ROW(RP_UINT32, 4)          \
  ROW(RP_UINT64, 8)          \
  ROW(RP_FLOAT8_E4M3, 1)     \
  ROW(RP_FLOAT8_E5M2, 1)

/* Integers wrap. RP_AVG is the sum divided by the rank count, toward zero for integers. */
#define RP_OPS(ROW) \
  ROW(RP_SUM)       \
  ROW(RP_PROD)      \
  ROW(RP_MIN)       \
  ROW(RP_MAX)       \
  ROW(RP_AVG)

#define RP_DTYPE_CODE(name, ...) name,
#define RP_DTYPE_BYTES(name, bytes, ...) bytes,
#define RP_OTHER_DTYPE_BYTES(name, bytes) bytes,
#define RP_OP_CODE(name) name,
#define RP_PLUS_ONE(...) +1

typedef enum { RP_DTYPES(RP_DTYPE_CODE) } rp_dtype;
typedef enum { RP_BEFORE_OTHER_DTYPES = 63, RP_OTHER_DTYPES(RP_DTYPE_CODE) RP_AFTER_OTHER_DTYPES } rp_other_dtype;
typedef enum { RP_NO_OP = -1, RP_OPS(RP_OP_CODE) } rp_op;

#define RP_DTYPE_COUNT (0 RP_DTYPES(RP_PLUS_ONE))
#define RP_OP_COUNT (0 RP_OPS(RP_PLUS_ONE))

static inline int rp_is_other_dtype(int32_t dtype) {
  return dtype > RP_BEFORE_OTHER_DTYPES && dtype < RP_AFTER_OTHER_DTYPES;
}

/* `dtype` must be an rp_dtype or an rp_other_dtype. */
static inline uint64_t rp_dtype_bytes(int32_t dtype) {
  static const uint8_t bytes[] = {RP_DTYPES(RP_DTYPE_BYTES)};
  static const uint8_t other_bytes[] = {RP_OTHER_DTYPES(RP_OTHER_DTYPE_BYTES)};
  return rp_is_other_dtype(dtype) ? other_bytes[dtype - RP_BEFORE_OTHER_DTYPES - 1] : bytes[dtype];
}

#endif
