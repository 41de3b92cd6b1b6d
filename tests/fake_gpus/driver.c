// Stands in for libcuda.so.1. It lists GPUs as CUDA does, and can do nothing else.
//
// FAKE_GPUS has the numbers of those that the process may open, as a cgroup or a container would leave them.
// CUDA_VISIBLE_DEVICES picks from these by their places. A GPU's UUID is its number, 16 times.

#include <stdlib.h>
#include <string.h>

static int visible[64], visible_count;

static int parse(const char *list, int *numbers) {
  int count = 0;
  for (char *end; list != NULL && *list >= '0' && *list <= '9'; list = end + (*end == ',')) {
    numbers[count++] = strtol(list, &end, 10);
  }
  return count;
}

int cuInit(unsigned flags) {
  int present[64], picked[64];
  int present_count = parse(getenv("FAKE_GPUS"), present);
  const char *narrowed = getenv("CUDA_VISIBLE_DEVICES");
  int wanted = narrowed ? parse(narrowed, picked) : present_count;
  for (visible_count = 0; visible_count < wanted; visible_count++) {
    int place = narrowed ? picked[visible_count] : visible_count;
    if (place >= present_count) break;
    visible[visible_count] = present[place];
  }
  return visible_count > 0 ? 0 : 100;
}

int cuDeviceGetCount(int *count) {
  *count = visible_count;
  return 0;
}

int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDeviceGetUuid_v2(void *uuid, int device) {
  memset(uuid, visible[device], 16);
  return 0;
}
