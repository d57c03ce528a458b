/* What a program for a GPU needs of the runtime, besides runtime/abi.h, which comes first. */
#ifndef LEVADA_DEVICE_ABI_H
#define LEVADA_DEVICE_ABI_H

/* The IR's `Need`, in its order. */
enum { LEVADA_ELEMENT, LEVADA_READ, LEVADA_UPDATE, LEVADA_REPLACE, LEVADA_RESERVE };

enum {
  LEVADA_MAY_FAIL = 1,
  LEVADA_SEARCHES = 2,
  LEVADA_HAS_TEAMS = 4,
  LEVADA_FAVORS_TEAMS = 8 /* its accesses are coalesced only if teams have several threads */
};

/* A kernel takes a buffer for each array, one for its report and one for scratch. Then come 64-bit
   words: each array's offset in bytes, its own words, and the two sizes of scratch.

   A report starts with words that are all ones until a thread lowers them. A failure lowers each of
   its words to its iteration, above LEVADA_PAYLOAD_BITS of news: the failure's number, and then
   each value in three pieces. So the first iteration wins in all of them, with no lock. The partial
   results of each block follow. */
enum { LEVADA_PAYLOAD_BITS = 24, LEVADA_SEARCH_WORD = 63, LEVADA_REPORT_WORDS = 64 };

typedef struct {
  const char* source;
  const char* digest;
  int flags;
  int arrays;
  int words;
  int partial_words; /* for each block */
  int first_failure; /* the program's number for the kernel's failure 0 */
} levada_kernel;

/* Estimates. Any shape of grid gives the right answer. */
typedef struct {
  int axes;
  long items[3];
  long team_trips;
  /* Scratch memory for each team, and for each thread. These two are exact. */
  long team_bytes;
  long lane_bytes;
} levada_extent;

/* Matrices at even distances. Strides count elements. */
typedef struct {
  levada_reference first;
  long batch_stride;
  long row_stride;
  long column_stride;
} levada_stack;

/* Only the thread that called the program may use these. A negative result is a status. */
struct levada_device {
  /* Describes an argument. `layout` has the extents, and then the strides in elements. */
  int (*admit)(const levada_runtime* runtime, levada_reference first, long item_bytes, int rank,
               const long* layout, int is_written);
  /* The IR's `Choose`. The owners that are read come first. */
  int (*prefers)(const levada_runtime* runtime, double work, double width, int read, int written,
                 const levada_owner* owners);
  /* The IR's `Transfer`. `bytes` is the size of the element, or of all that is replaced. */
  int (*transfer)(const levada_runtime* runtime, int to_device, int need, levada_reference place,
                  long bytes);
  /* Gives the number of blocks whose results are in `*partials` until the next launch. It waits for
     the kernel only if that can fail or has results. */
  int (*launch)(const levada_runtime* runtime, const levada_kernel* kernel,
                const levada_extent* extent, const levada_reference* arrays, const long* words,
                const long** partials, levada_cell* failure);
  /* As the runtime's own product, for a stack of results, of left and of right matrices. */
  int (*product)(const levada_runtime* runtime, int type, long batches, long m, long n, long k,
                 const levada_stack* stacks);
  /* The sum of the products of two float64 vectors, whose strides are `row_stride`. Gives 0 if the
     device has no library for it. */
  int (*dot)(const levada_runtime* runtime, long length, const levada_stack* vectors, double* sum);
};

#endif
