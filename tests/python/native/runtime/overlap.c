/* Holds the overlap test against a count of every byte. */
#include "harness.h"

static int nothing(const levada_runtime* runtime, const levada_cell* arguments,
                   levada_cell* results) {
  return 0;
}
NEST(empty, 0, nothing, "");

enum { kBytes = 1 << 13 };
static char memory[kBytes];
static int writes[kBytes], reads[kBytes];

static long between(long low, long high) { return low + random() % (high - low + 1); }

static void mark(const levada_operand* operand, int axis, long at) {
  if (axis == operand->rank) {
    for (int byte = 0; byte < operand->element_bytes; ++byte)
      ++(operand->flags & LEVADA_WRITTEN ? writes : reads)[at + byte];
    return;
  }
  for (long n = 0; n < operand->axes[axis].extent; ++n)
    mark(operand, axis + 1, at + n * operand->axes[axis].stride);
}

static void random_operands(void) {
  long apart = 0, found_apart = 0, clashing = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    levada_axis axes[3][3];
    levada_operand operands[3];
    const int count = between(2, 3);
    memset(writes, 0, sizeof writes);
    memset(reads, 0, sizeof reads);
    for (int n = 0; n < count; ++n) {
      const int bytes = 1 << between(0, 3), rank = between(0, 3);
      const long origin = kBytes / 2 + between(-60, 60);
      for (int axis = 0; axis < rank; ++axis)
        axes[n][axis] = (levada_axis){between(-1, 6), between(-16, 16) * (trial % 2 ? bytes : 1)};
      operands[n] = (levada_operand){memory + origin, axes[n], rank, bytes, n == 0 || random() % 2};
      mark(&operands[n], 0, origin);
    }
    int clashes = 0;
    for (int at = 0; at < kBytes; ++at) clashes |= writes[at] > 1 || (writes[at] && reads[at]);
    const int ran = runs(&empty, operands, count);
    CHECK(!(ran && clashes));
    clashing += clashes, apart += !clashes, found_apart += ran;
  }
  CHECK(clashing > 2000 && apart > 2000 && found_apart > 0.8 * apart);
}

static int are_apart(long first, long second, int rank, const levada_axis* axes) {
  const levada_operand operands[] = {{memory + first, axes, rank, 8, LEVADA_WRITTEN},
                                     {memory + second, axes, rank, 8, 0}};
  return runs(&empty, operands, 2);
}

int main(void) {
  random_operands();

  const levada_axis structs[] = {{1000000, 24}};
  CHECK(are_apart(0, 8, 1, structs) && are_apart(16, 0, 1, structs));
  CHECK(!are_apart(0, 24, 1, structs) && !are_apart(0, 20, 1, structs));

  const levada_axis columns[] = {{5000, 8000}, {500, 8}};
  CHECK(are_apart(0, 4000, 2, columns) && !are_apart(0, 3992, 2, columns));

  const levada_axis endless[] = {{1L << 62, 8}};
  CHECK(!are_apart(0, 4, 1, endless));
}
