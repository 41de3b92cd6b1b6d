#define _GNU_SOURCE
#include "shim.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "_cgo_export.h"

static text (*last_error)(void);
// This starts a parallel region. The OpenMP runtimes of GCC, LLVM and Intel all have it.
static void (*start_team)(void (*work)(void *), void *data, unsigned threads, unsigned flags);

#define XR_DEFINE(name, params, args) \
  static int (*call_##name) params; \
  char *xr_##name params { return call_##name args == 0 ? NULL : strdup(last_error()); }
XR_CALLS(XR_DEFINE)
XR_OPTIONAL_CALLS(XR_DEFINE)

char *xr_open(text path, handle *library, int version[3], text *file) {
  *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (*library == NULL) return strdup(dlerror());
  void (*get_version)(int *, int *, int *) = dlsym(*library, "XGBoostVersion");
  Dl_info info;
  if (get_version == NULL || dladdr(get_version, &info) == 0) {
    dlclose(*library);
    return strdup("it is not libxgboost");
  }
  get_version(&version[0], &version[1], &version[2]);
  *file = info.dli_fname;
  return NULL;
}

char *xr_bind(handle library) {
#define XR_BIND(name, params, args) call_##name = dlsym(library, #name);
#define XR_REQUIRE(name, params, args) \
  if (call_##name == NULL) return strdup("it lacks " #name);
  XR_CALLS(XR_BIND)
  XR_OPTIONAL_CALLS(XR_BIND)
  XR_CALLS(XR_REQUIRE)
  start_team = dlsym(library, "GOMP_parallel");
  last_error = dlsym(library, "XGBGetLastError");
  return last_error == NULL ? strdup("it lacks XGBGetLastError") : NULL;
}

void xr_close(handle library) { dlclose(library); }

int xr_has_set_params(void) { return call_XGBoosterSetParams != NULL; }

// The log callback has no user pointer, but it is registered for each thread.
static __thread uintptr_t thread_owner;

static void on_log(text line) { xrLog(thread_owner, (char *)line); }

char *xr_adopt_thread(uintptr_t owner) {
  thread_owner = owner;
  return xr_XGBRegisterLogCallback(on_log);
}

// The library's I/O threads inherit the mask of the thread that starts them.
// They raise SIGPIPE when a peer is gone, and fail a collective on EINTR.
static sigset_t block_signals(void) {
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  return previous;
}

char *xr_join(text config) {
  sigset_t previous = block_signals();
  char *error = xr_XGCommunicatorInit(config);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return error;
}

char *xr_leave(void) {
  sigset_t previous = block_signals();
  char *error = xr_XGCommunicatorFinalize();
  // Writing to a tracker that is gone leaves a SIGPIPE pending.
  sigset_t pipe;
  sigemptyset(&pipe);
  sigaddset(&pipe, SIGPIPE);
  sigtimedwait(&pipe, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return error;
}

static void on_reset(void *iterator) { xrReset((uintptr_t)iterator); }

static int on_next(void *iterator) { return xrNext((uintptr_t)iterator); }

char *xr_iterated_matrix(enum xr_kind kind, uintptr_t iterator, handle proxy, handle ref, text config, handle *out) {
  switch (kind) {
  case XR_PAGED_QUANTILE:
    return xr_XGExtMemQuantileDMatrixCreateFromCallback((void *)iterator, proxy, ref, on_reset, on_next, config, out);
  case XR_PAGED_PLAIN:
    return xr_XGDMatrixCreateFromCallback((void *)iterator, proxy, on_reset, on_next, config, out);
  default:
    return xr_XGQuantileDMatrixCreateFromCallback((void *)iterator, proxy, ref, on_reset, on_next, config, out);
  }
}

static void on_work(void *work) { xrWork((uintptr_t)work); }

void xr_on_team(uintptr_t work, unsigned threads) {
  if (start_team == NULL) {
    xrWork(work);
  } else {
    start_team(on_work, (void *)work, threads, 0);
  }
}

void xr_trim(void) {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}
