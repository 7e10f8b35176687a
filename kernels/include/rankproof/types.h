/* Codes shared by the kernels and the checker. rankproof.model lists the same names in the same order. */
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

typedef enum { RP_INT8, RP_UINT8, RP_INT32, RP_INT64, RP_FLOAT16, RP_BFLOAT16, RP_FLOAT32, RP_FLOAT64 } rp_dtype;

/* Integers wrap. RP_AVG is the sum divided by the rank count, toward zero for integers. */
typedef enum { RP_NO_OP = -1, RP_SUM, RP_PROD, RP_MIN, RP_MAX, RP_AVG } rp_op;

#endif
