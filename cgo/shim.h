// The libxgboost calls that package cgo makes. Each xr_NAME calls NAME and
// returns NULL, or a copy of the error text that the caller frees.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void *handle;
typedef const char *text;

#define XR_CALLS(X) \
  X(XGBuildInfo, (text *out), (out)) \
  X(XGBSetGlobalConfig, (text config), (config)) \
  X(XGBRegisterLogCallback, (void (*log)(text)), (log)) \
  X(XGCommunicatorInit, (text config), (config)) \
  X(XGCommunicatorFinalize, (void), ()) \
  X(XGCommunicatorAllreduce, (void *data, size_t n, int type, int op), (data, n, type, op)) \
  X(XGCommunicatorBroadcast, (void *data, size_t size, int root), (data, size, root)) \
  X(XGProxyDMatrixCreate, (handle *out), (out)) \
  X(XGProxyDMatrixSetDataColumnar, (handle m, text data), (m, data)) \
  X(XGProxyDMatrixSetDataCSR, (handle m, text starts, text indices, text values, uint64_t columns), \
    (m, starts, indices, values, columns)) \
  X(XGDMatrixCreateFromCSR, (text starts, text indices, text values, uint64_t columns, text config, handle *out), \
    (starts, indices, values, columns, config, out)) \
  X(XGQuantileDMatrixCreateFromCallback, \
    (void *iter, handle proxy, handle ref, void (*reset)(void *), int (*next)(void *), text config, handle *out), \
    (iter, proxy, ref, reset, next, config, out)) \
  X(XGExtMemQuantileDMatrixCreateFromCallback, \
    (void *iter, handle proxy, handle ref, void (*reset)(void *), int (*next)(void *), text config, handle *out), \
    (iter, proxy, ref, reset, next, config, out)) \
  X(XGDMatrixCreateFromCallback, \
    (void *iter, handle proxy, void (*reset)(void *), int (*next)(void *), text config, handle *out), \
    (iter, proxy, reset, next, config, out)) \
  X(XGDMatrixCreateFromColumnar, (text data, text config, handle *out), (data, config, out)) \
  X(XGDMatrixCreateFromDense, (text data, text config, handle *out), (data, config, out)) \
  X(XGDMatrixSetInfoFromInterface, (handle m, text field, text data), (m, field, data)) \
  X(XGDMatrixSetStrFeatureInfo, (handle m, text field, text *values, uint64_t n), (m, field, values, n)) \
  X(XGDMatrixFree, (handle m), (m)) \
  X(XGBoosterCreate, (handle *cache, uint64_t n, handle *out), (cache, n, out)) \
  X(XGBoosterFree, (handle b), (b)) \
  X(XGBoosterSetParam, (handle b, text name, text value), (b, name, value)) \
  X(XGBoosterSaveJsonConfig, (handle b, uint64_t *n, text *out), (b, n, out)) \
  X(XGBoosterUpdateOneIter, (handle b, int iter, handle m), (b, iter, m)) \
  X(XGBoosterTrainOneIter, (handle b, handle m, int iter, text grad, text hess), (b, m, iter, grad, hess)) \
  X(XGBoosterEvalOneIter, (handle b, int iter, handle *sets, text *names, uint64_t n, text *out), \
    (b, iter, sets, names, n, out)) \
  X(XGBoosterBoostedRounds, (handle b, int *out), (b, out)) \
  X(XGBoosterGetNumFeature, (handle b, uint64_t *out), (b, out)) \
  X(XGBoosterSlice, (handle b, int begin, int end, int step, handle *out), (b, begin, end, step, out)) \
  X(XGBoosterSaveModelToBuffer, (handle b, text config, uint64_t *n, text *out), (b, config, n, out)) \
  X(XGBoosterLoadModelFromBuffer, (handle b, void *data, uint64_t n), (b, data, n)) \
  X(XGBoosterGetAttr, (handle b, text key, text *out, int *found), (b, key, out, found)) \
  X(XGBoosterSetAttr, (handle b, text key, text value), (b, key, value)) \
  X(XGBoosterSetStrFeatureInfo, (handle b, text field, text *values, uint64_t n), (b, field, values, n)) \
  X(XGBoosterGetStrFeatureInfo, (handle b, text field, uint64_t *n, text **out), (b, field, n, out)) \
  X(XGBoosterGetCategoriesExportToArrow, (handle b, text config, handle *out, text *json), (b, config, out, json)) \
  X(XGBCategoriesFree, (handle c), (c)) \
  X(XGBoosterPredictFromDMatrix, (handle b, handle m, text config, uint64_t **shape, uint64_t *dim, float **out), \
    (b, m, config, shape, dim, out)) \
  X(XGBoosterPredictFromDense, \
    (handle b, text data, text config, handle proxy, uint64_t **shape, uint64_t *dim, float **out), \
    (b, data, config, proxy, shape, dim, out))

// Calls that only later versions of the library have.
#define XR_OPTIONAL_CALLS(X) \
  X(XGBoosterSetParams, (handle b, text config), (b, config))

#define XR_DECLARE(name, params, args) char *xr_##name params;
XR_CALLS(XR_DECLARE)
XR_OPTIONAL_CALLS(XR_DECLARE)

char *xr_open(text path, handle *library, int version[3], text *file);
char *xr_bind(handle library);
void xr_close(handle library);
int xr_has_set_params(void);

char *xr_adopt_thread(uintptr_t owner);
char *xr_join(text config);
// While it is on, the sockets that C code binds on the calling thread are bound to loopback.
void xr_set_loopback_only(int on);
char *xr_leave(void);
enum xr_kind { XR_QUANTILE, XR_PAGED_QUANTILE, XR_PAGED_PLAIN };
char *xr_iterated_matrix(enum xr_kind kind, uintptr_t iterator, handle proxy, handle ref, text config, handle *out);
void xr_on_team(uintptr_t work, unsigned threads);
void xr_trim(void);

char *xr_list_gpus(unsigned char (*uuids)[16], int room, int *count);
char *xr_open_nccl(text path);

static inline void *xr_pointer(uintptr_t address) { return (void *)address; }
