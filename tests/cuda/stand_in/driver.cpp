// A stand-in for the few functions of NVIDIA's driver that rankproof calls itself. It has the model's four GPUs.
#include <cstdio>
#include <cstring>

extern "C" {

int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuInit(unsigned) { return 0; }
int cuDeviceGetCount(int* count) { return *count = 4, 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetUuid_v2(char* uuid, int device) { return std::memset(uuid, 0xa0 + device, 16), 0; }

int cuDeviceGetPCIBusId(char* id, int length, int device) {
  return std::snprintf(id, length, "0000:%02X:00.0", 0x1a + device), 0;
}
}
