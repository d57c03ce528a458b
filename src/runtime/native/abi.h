/* The contract between the guard that stands before a C or C++ loop nest and the runtime. */
#ifndef LEVADA_NATIVE_ABI_H
#define LEVADA_NATIVE_ABI_H

#include "runtime/abi.h"

/* To reach an element, start at the origin. For each axis in turn, add the subscript times
   `stride`. If the axis `follows`, load the pointer that lies there, and add `offset` to it. */
typedef struct {
  long extent; /* zero or less if nothing is touched */
  long stride; /* in bytes, of any sign */
  long follows;
  long offset; /* in bytes */
} levada_axis;

enum {
  LEVADA_WRITTEN = 1,
  /* The program assumes nothing of the strides that pick a row, nor for a device of any but the
     last. So a packed copy may stand in for it. */
  LEVADA_MOVABLE = 2
};

/* Memory that a nest may touch. Its extents are upper bounds, so not all of it need be readable. */
typedef struct {
  char* origin;
  const levada_axis* axes;
  int rank;
  int element_bytes;
  int flags;
} levada_operand;

/* A compiled nest. Only the back end and the runtime know what is in it. */
typedef struct levada_nest levada_nest;

#ifdef __cplusplus
extern "C" {
#endif

/* Runs the nest's program, if no written operand shares a byte with another operand, with a table
   of pointers, or with itself under other subscripts. Returns the form of its `Return`, with the
   operands of that in `results`; or else -1, having had no effect. `errno` is kept.

   The first operands are the program's arrays, in order. The rest are what the guard has read.
   `scalars` has a cell for each parameter that comes after the arrays and their extents and
   strides. `results` has room for LEVADA_MAX_FAILURE_VALUES at least. */
int levada_native_run(const levada_nest* nest, const levada_operand* operands, long operand_count,
                      const levada_cell* scalars, levada_cell* results);

/* Copies up to 8 bytes that may not be readable. Returns 0 if they are not, or if the system does
   not say. `errno` is kept. */
int levada_native_peek(void* copy, const void* address, long bytes);

#ifdef __cplusplus
}
#endif

#endif
