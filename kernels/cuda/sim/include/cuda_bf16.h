#pragma once

#include <cuda_fp16.h>

using __nv_bfloat16 = cuda_model::Float16<7>;
inline float __bfloat162float(__nv_bfloat16 value) { return value.widen(); }
inline __nv_bfloat16 __float2bfloat16_rn(float value) { return __nv_bfloat16::narrow(value); }
