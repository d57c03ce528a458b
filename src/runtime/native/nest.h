/* The contract between the back end and the runtime. It is pasted into the C of each nest. */
#ifndef LEVADA_NATIVE_NEST_H
#define LEVADA_NATIVE_NEST_H

#ifndef LEVADA_ABI_H
#include "runtime/abi.h"
#endif

/* Objects outlive an upgrade, so this rises with any change here or to `levada_runtime`. A nest of
   another version is declined. */
enum { LEVADA_NEST_VERSION = 1 };

enum {
  LEVADA_NEEDS_THREADS = 1, /* on one thread, the original loop is as good */
  LEVADA_USES_THREADS = 2,
  /* `entry` takes one more cell. If that is not 0, it only returns its work, as a `double`. */
  LEVADA_TELLS_WORK = 4,
  LEVADA_ALWAYS_PACKS = 8 /* however little work there is, for tests */
};

/* Why a call was declined, or that it was not. */
enum {
  LEVADA_RAN,
  LEVADA_OVERLAP,
  LEVADA_NO_THREADS,
  LEVADA_SCATTERED_ROWS,
  LEVADA_UNFIT,
  LEVADA_OUTCOMES
};

/* Starts out zeroed. */
typedef struct levada_tally {
  const struct levada_nest* nest;
  struct levada_tally* next;
  long counts[LEVADA_OUTCOMES];
} levada_tally;

struct levada_nest {
  int version;
  int flags;
  levada_function* entry;
  /* A letter for each array's `ir::Reach`: 'w' (whole), 'r' (readable) or 'a' (as written). It is a
     capital if the program finds the array's rows in a table. That has the distance of each from
     the first element, in elements. A reference to it takes the place of the last stride that picks
     a row. */
  const char* reaches;
  long scalars;
  const char* place; /* for people */
  levada_tally* tally;
  /* If set, it runs `entry` in the place of the lean runtime, once the operands are found apart. It
     returns what `entry` does. */
  int (*launch)(const struct levada_nest* nest, const levada_cell* arguments, levada_cell* results);
  const void* details; /* for `launch` */
};

#endif
