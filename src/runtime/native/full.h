/* The contract between a nest that is instrumented or offloaded, the lean runtime, and the full
   one, which is a shared library that is loaded on first need. It is pasted into the C of such
   nests. */
#ifndef LEVADA_NATIVE_FULL_H
#define LEVADA_NATIVE_FULL_H

#ifndef LEVADA_NATIVE_NEST_H
#include "runtime/native/nest.h"
#endif

/* Its number rises with any change here, to the manifest or to `levada_runtime`. */
#define LEVADA_FULL_RUNTIME "liblevada-full.so.1"

/* The `details` of a nest. */
typedef struct {
  const char* library_path;    /* where the full runtime was when the nest was compiled */
  const char* manifest;        /* see driver/native_tools/manifest.hpp */
  levada_function* tells_work; /* see LEVADA_TELLS_WORK */
  levada_function* const* entries;
  int is_instrumented;
  int is_offloaded;
  void* state; /* the full runtime's; it starts out null */
} levada_full_nest;

#ifdef __cplusplus
extern "C" {
#endif

/* Of the lean runtime. The first is for a nest's constructor, and the second is its `launch`. */
void levada_native_prepare(const levada_full_nest* nest);
int levada_native_launch(const struct levada_nest* nest, const levada_cell* arguments,
                         levada_cell* results);

/* Of the full runtime. The first starts the profile and the capture that the environment asks for.
   The second gives LEVADA_DECLINED for a call that it has left to the lean runtime. */
void levada_full_start(void);
int levada_full_run(levada_full_nest* nest, const levada_cell* arguments, levada_cell* results);

#ifdef __cplusplus
}
#endif

#endif
