// The CUDA driver, which is opened only for a job on GPUs. Its calls return 0 or the number of an error.

#include "shim.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { NO_DEVICE = 100 };

static char *explain(handle driver, int status) {
  int (*describe)(int, text *) = dlsym(driver, "cuGetErrorString");
  text words = NULL;
  char message[256];
  if (describe != NULL) describe(status, &words);
  snprintf(message, sizeof message, "error %d%s%s", status, words ? ", " : "", words ? words : "");
  return strdup(message);
}

char *xr_list_gpus(unsigned char (*uuids)[16], int room, int *count) {
  *count = 0;
  handle driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == NULL) return strdup(dlerror());
  int (*init)(unsigned) = dlsym(driver, "cuInit");
  int (*get_count)(int *) = dlsym(driver, "cuDeviceGetCount");
  int (*get_device)(int *, int) = dlsym(driver, "cuDeviceGet");
  // Unlike the first version of this call, it tells the MIG instances of one GPU apart.
  int (*get_uuid)(void *, int) = dlsym(driver, "cuDeviceGetUuid_v2");
  if (!init || !get_count || !get_device || !get_uuid) return strdup("it is older than CUDA 11.4");

  int status = init(0);
  if (status == NO_DEVICE) return NULL;
  if (status == 0) status = get_count(count);
  if (*count > room) *count = room;
  for (int ordinal = 0; status == 0 && ordinal < *count; ordinal++) {
    int device;
    status = get_device(&device, ordinal);
    if (status == 0) status = get_uuid(uuids[ordinal], device);
  }
  return status == 0 ? NULL : explain(driver, status);
}

char *xr_open_nccl(text path) {
  handle nccl = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (nccl == NULL) return strdup(dlerror());
  return dlsym(nccl, "ncclGetVersion") == NULL ? strdup("it is not NCCL") : NULL;
}
