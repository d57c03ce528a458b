/* The contract between generated code and the runtime. It is C, needs no other header, and is
   pasted at the top of every generated file. */
#ifndef LEVADA_ABI_H
#define LEVADA_ABI_H

/* Who keeps some memory alive: 0 for nobody, `2 * n + 1` for the caller's nth array, or else a
   counted heap buffer, whose data starts at that same address. */
typedef unsigned long levada_owner;

typedef struct {
  levada_owner owner;
  void* address;
} levada_reference;

/* One argument or result. A scalar lies at the start, in its own type. */
typedef union {
  levada_reference reference;
  long integer;
  double parts[2];
} levada_cell;

/* A function returns a `Return` node's form, which is at least 0, or one of these. Failure n of the
   program's table is `LEVADA_FIRST_FAILURE - n`. */
enum {
  LEVADA_DECLINED = -1, /* a precondition is false */
  LEVADA_OUT_OF_MEMORY = -2,
  LEVADA_TOO_DEEP = -3,
  LEVADA_INTERRUPTED = -4,
  LEVADA_HOST_ERROR = -5, /* the host could not supply a library, and knows why */
  LEVADA_FIRST_FAILURE = -16
};

enum { LEVADA_MAX_FAILURE_VALUES = 16 };

/* The types of a product. An integer type stands for both signs. */
enum {
  LEVADA_FLOAT32,
  LEVADA_FLOAT64,
  LEVADA_COMPLEX64,
  LEVADA_COMPLEX128,
  LEVADA_INT32,
  LEVADA_INT64
};

/* Added to the type of a product, to add it to what the result holds. */
enum { LEVADA_ACCUMULATE = 16 };
/* Likewise, to say who computes it. Without these, or where that one cannot, the runtime chooses.
 */
enum { LEVADA_BY_OWN_KERNELS = 32, LEVADA_BY_LIBRARY = 64 };

/* Strides count elements, and may have any sign. */
typedef struct {
  void* data;
  long row_stride;
  long column_stride;
} levada_matrix;

/* A matrix in BSR form, whose arrays have no gaps. It may be malformed. */
typedef struct {
  int type;        /* of a product, but no integer */
  int index_bytes; /* 4 or 8 */
  int conjugates;
  long block_rows, block_columns;
  long height, width; /* of a block */
  long capacity;      /* the entries that `columns` and `values` have room for */
  const void *starts, *columns, *values;
} levada_sparse_matrix;

enum { LEVADA_MALFORMED = 1 };

typedef struct levada_runtime levada_runtime;

/* Runs iterations [begin, end), which are chunk number `chunk`. Returns 0, or a negative status
   with its values in `failure`. */
typedef int levada_body(const levada_runtime* runtime, void* captured, long begin, long end,
                        long chunk, levada_cell* failure);

/* Made for each call from the host. Every function may be used from any thread. */
struct levada_runtime {
  /* A buffer aligned to 64 bytes with a count of 1, or 0. One that holds references starts out
     zeroed, and releases them when it goes. */
  levada_owner (*allocate)(long bytes, int holds_references);
  /* Both take any owner. */
  void (*retain)(levada_owner owner);
  void (*release)(levada_owner owner);
  /* Cuts [begin, end) into `chunks` even pieces, or one for each thread if `chunks` is 0, and runs
     them on the pool; within another parallel loop, on this thread. A negative count means that
     many chunks of equal work, which are dealt out ahead. The count fits in an int. Returns 0, or
     the status of the first chunk that failed, with its values in `failure`. */
  int (*parallel_for)(const levada_runtime* runtime, levada_body* body, void* captured, long begin,
                      long end, long chunks, levada_cell* failure);
  /* The pool may wait in a parallel region between loops. Where `*holds_team` is set, it must be
     dismissed before a call to a library, which may want those threads or fork. */
  const int* holds_team;
  void (*dismiss_team)(const levada_runtime* runtime);
  /* result[m, n] = left[m, k] @ right[k, n]. Returns 0 or a negative status. */
  int (*product)(const levada_runtime* runtime, int type, long m, long n, long k,
                 const levada_matrix* result, const levada_matrix* left,
                 const levada_matrix* right);
  /* Long loops stop with LEVADA_INTERRUPTED when `*signalled` is set and `interrupted` agrees. */
  const volatile int* signalled;
  int (*interrupted)(const levada_runtime* runtime);
  /* Whether this thread has too little stack left for another call. */
  int (*stack_is_low)(void);
  void* host;
  /* Null unless the program is for a GPU; see device/abi.h. */
  const struct levada_device* device;
  /* Null unless the program is profiled. Regions nest, and within a parallel loop are ignored.
     `counts` has the flops in float32 and in float64, and the bytes that may have been touched
     besides those that follow. Then each buffer has its lowest address, its span (0 if it is not
     known), and the different bytes that were read and that were written. */
  void (*enter_region)(const levada_runtime* runtime, int site);
  void (*leave_region)(const levada_runtime* runtime, int buffers, const long* counts);
  /* result = left @ right, with `count` columns. Returns 0, LEVADA_MALFORMED or a negative status.
   */
  int (*sparse_product)(const levada_runtime* runtime, long count, const levada_matrix* result,
                        const levada_sparse_matrix* left, const levada_matrix* right);
};

/* The entry point, `levada_main`. `results` has room for the operands of any `Return` and for
   LEVADA_MAX_FAILURE_VALUES. Arguments are borrowed; each reference among the results is retained
   for the caller. */
typedef int levada_function(const levada_runtime* runtime, const levada_cell* arguments,
                            levada_cell* results);

#endif
