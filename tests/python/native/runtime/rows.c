/* Tables of pointers to rows. */
#include <errno.h>
#include <sys/mman.h>

#include "harness.h"

enum { kRows = 5, kColumns = 7 };
static double* seen;

/* Adds one to the upper triangle. */
static int add_one(const levada_runtime* runtime, const levada_cell* arguments,
                   levada_cell* results) {
  if (arguments[5].integer != 0) return results[0].parts[0] = 10, 0;
  seen = arguments[0].reference.address;
  for (long i = 0; i < arguments[1].integer; ++i)
    for (long j = i; j < arguments[2].integer; ++j) seen[i * arguments[3].integer + j] += 1;
  return 0;
}
NEST(eager, LEVADA_TELLS_WORK | LEVADA_ALWAYS_PACKS, add_one, "a");
NEST(short_work, LEVADA_TELLS_WORK, add_one, "a");

static int adds(const levada_nest* nest, double** rows, int flags) {
  const levada_axis axes[] = {{kRows, sizeof *rows, 1}, {kColumns, sizeof **rows}};
  const levada_operand operand = {(char*)rows, axes, 2, sizeof **rows, LEVADA_WRITTEN | flags};
  double before[kRows][kColumns];
  for (int i = 0; i < kRows; ++i)
    for (int j = i; j < kColumns; ++j) before[i][j] = rows[i][j];
  errno = EDOM;
  const int ran = runs(nest, &operand, 1);
  CHECK(errno == EDOM);
  for (int i = 0; i < kRows; ++i)
    for (int j = i; j < kColumns; ++j) CHECK(rows[i][j] == before[i][j] + ran);
  return ran;
}

int main(void) {
  static double block[200];
  double* rows[kRows];
  for (int i = 0; i < kRows; ++i) rows[i] = block + 100 - 9 * i;
  CHECK(adds(&eager, rows, 0) && seen == rows[0]);

  rows[2] = block + 150;
  CHECK(!adds(&eager, rows, 0));
  CHECK(!adds(&short_work, rows, LEVADA_MOVABLE));
  CHECK(adds(&eager, rows, LEVADA_MOVABLE) && seen != rows[0]);

  rows[2] = rows[0] + 3;
  CHECK(!adds(&eager, rows, LEVADA_MOVABLE));

  /* The part of a row that the nest never touches may be read-only, or not there at all. */
  char* pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  rows[2] = (double*)(pages + 4096) - 2;
  mprotect(pages, 4096, PROT_READ);
  CHECK(adds(&eager, rows, LEVADA_MOVABLE));
  mprotect(pages, 4096, PROT_NONE);
  CHECK(!adds(&eager, rows, LEVADA_MOVABLE));

  /* A long table of records, whose first field points at a row. */
  enum { kRecords = 400 };
  static double grid[kRecords][kColumns];
  static double* records[kRecords][3];
  for (int i = 0; i < kRecords; ++i) records[i][0] = grid[i];
  const levada_axis by_record[] = {{kRecords, sizeof *records, 1}, {kColumns, sizeof **grid}};
  levada_operand table = {(char*)records, by_record, 2, sizeof **grid, LEVADA_WRITTEN};
  CHECK(runs(&eager, &table, 1) && seen == grid[0] && grid[3][3] == 1);
  records[kRecords - 1][0] = block;
  CHECK(!runs(&eager, &table, 1));
  table.origin = pages + 4096 - sizeof *records;
  CHECK(!runs(&eager, &table, 1));

  double copy = 0;
  errno = EDOM;
  CHECK(levada_native_peek(&copy, pages + 4096, 8) && copy == 1);
  CHECK(!levada_native_peek(&copy, pages + 4092, 8) && !levada_native_peek(&copy, NULL, 8));
  CHECK(errno == EDOM);
}
