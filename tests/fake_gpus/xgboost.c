// Stands in for pip's CUDA build of libxgboost. The CPU build, to which it is linked, does all the work.
// It writes what a GPU or NCCL would have been told to LOGS/PID, and spins in a round if it finds the file LOGS/stuck.

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static __thread char device[32] = "cpu";

static void note(const char *name, const char *value) {
  char path[4096];
  snprintf(path, sizeof path, LOGS "/%d", getpid());
  FILE *log = fopen(path, "a");
  fprintf(log, "%s %s\n", name, value ? value : "");
  fclose(log);
}

void XGBoostVersion(int *major, int *minor, int *patch) { REAL(XGBoostVersion)(major, minor, patch); }

int XGBuildInfo(const char **out) {
  *out = "{\"USE_CUDA\":true,\"CUDA_VERSION\":[13,3],\"USE_NCCL\":true,\"USE_DLOPEN_NCCL\":true}";
  return 0;
}

int XGCommunicatorInit(const char *config) {
  note("joined", config);
  note("device_at_join", device);
  note("interface", getenv("NCCL_SOCKET_IFNAME"));
  return REAL(XGCommunicatorInit)(config);
}

int XGBoosterSetParam(void *booster, const char *name, const char *value) {
  if (strcmp(name, "device") == 0) {
    snprintf(device, sizeof device, "%s", value);
    note("device", value);
    value = "cpu";
  }
  return REAL(XGBoosterSetParam)(booster, name, value);
}

int XGBoosterSaveJsonConfig(void *booster, uint64_t *length, const char **out) {
  static __thread char *changed;
  const char *const cpu = "\"device\":\"cpu\"";
  int status = REAL(XGBoosterSaveJsonConfig)(booster, length, out);
  if (status != 0) return status;
  const char *at = strstr(*out, cpu);
  free(changed);
  *length = asprintf(&changed, "%.*s\"device\":\"%s\"%s", (int)(at - *out), *out, device, at + strlen(cpu));
  *out = changed;
  return 0;
}

// NCCL binds its sockets in the first round, on the library's thread.
static void bind_as_nccl(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = inet_addr("127.0.0.9")};
  socklen_t length = sizeof address;
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(fd, (struct sockaddr *)&address, length) == 0 && getsockname(fd, (struct sockaddr *)&address, &length) == 0) {
    note("bound", inet_ntoa(address.sin_addr));
  }
  close(fd);
}

int XGBoosterUpdateOneIter(void *booster, int round, void *matrix) {
  if (round == 0) bind_as_nccl();
  for (volatile int stuck = round == 3 && unlink(LOGS "/stuck") == 0; stuck;) {
  }
  return REAL(XGBoosterUpdateOneIter)(booster, round, matrix);
}
