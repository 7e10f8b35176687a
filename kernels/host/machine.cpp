#include "machine.hpp"

#include <cstdlib>
#include <fstream>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "error.hpp"

namespace rankproof {

Caches read_caches() {
  Caches caches{32 << 10, 1 << 20, 32 << 20};  // typical, for a system that does not say
  for (int index = 0;; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    int level;
    uint64_t kibibytes;
    std::string type;
    if (!(std::ifstream(folder + "/level") >> level) || !(std::ifstream(folder + "/size") >> kibibytes)) break;
    std::ifstream(folder + "/type") >> type;
    if (type == "Instruction" || kibibytes == 0) continue;
    if (level == 1) caches.first = kibibytes << 10;
    if (level == 2) caches.second = kibibytes << 10;
    if (level >= 2) caches.last = kibibytes << 10;
  }
  return caches;
}

Maker read_maker() {
#if defined(__x86_64__)
  unsigned a, b, features, d;
  if (__get_cpuid(0x80000001, &a, &b, &features, &d) && features & bit_PRFCHW) {
    if (__builtin_cpu_is("intel")) return Maker::kIntel;
    if (__builtin_cpu_is("amd")) return Maker::kAmd;
  }
#endif
  return Maker::kOther;
}

const VectorUnit& pick_vector_unit() {
  const char* setting = std::getenv("RANKPROOF_VECTOR");
  const std::string cap = setting && *setting ? setting : "avx512";
  if (cap != "portable" && cap != "avx2" && cap != "avx512") {
    fail(RP_INVALID_ARGUMENT, "RANKPROOF_VECTOR is '", cap, "'; it can be portable, avx2 or avx512");
  }
#if defined(RANKPROOF_X86_VECTORS)
  if (cap == "avx512" && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return vector_units::avx512;
  }
  if (cap != "portable" && __builtin_cpu_supports("avx2")) return vector_units::avx2;  // F16C came before AVX2
#endif
  return vector_units::portable;
}

}  // namespace rankproof
