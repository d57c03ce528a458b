/* For programs that call the lean runtime with nests written by hand. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/native/abi.h"
#include "runtime/native/nest.h"

#define CHECK(condition) \
  ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

#define NEST(name, flags, entry, reaches)                                                \
  static levada_tally name##_tally;                                                      \
  static const levada_nest name = {LEVADA_NEST_VERSION, flags, entry, reaches, 0, #name, \
                                   &name##_tally}

static inline int runs(const levada_nest* nest, const levada_operand* operands, long count) {
  levada_cell results[LEVADA_MAX_FAILURE_VALUES];
  return levada_native_run(nest, operands, count, NULL, results) == 0;
}
