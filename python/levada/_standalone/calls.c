/* What stands between a library's functions and its programs. It follows runtime/abi.h and the
   library's header, and is compiled for any processor. */
#include <cpuid.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of runtime/native/standalone.cpp. */
int levada_standalone_run(levada_function*, const levada_cell* arguments, levada_cell* results);
void levada_standalone_release(levada_owner);

/* One library may be handed another's, so this layout stays as it is. */
struct levada_memory {
  long holds;
  levada_owner owner;
  void (*release)(levada_owner);
};

/* An argument of a program. A scalar has a rank of -1. */
typedef struct {
  const char* name;
  const void* data;
  int bytes, alignment, rank;
  const int64_t *shape, *strides;
  levada_memory* memory;
} levada_input;

/* Some text, and then the number in a cell, whose kind and size are as in NumPy. A message ends with
   a piece that has no kind. */
typedef struct {
  const char* text;
  char kind;
  int bytes, cell;
} levada_piece;

typedef struct {
  levada_status status;
  const char *type, *file;
  int line;
  const levada_piece* message;
} levada_failure;

/* A program, compiled for one instruction set. */
typedef struct {
  levada_function* entry;
  const levada_failure* failures;
} levada_code;

typedef struct {
  const levada_input* inputs;
  int input_count;
  const int (*apart)[2]; /* the pairs of inputs that must not overlap, up to a negative one */
  levada_cell* cells;    /* has room for the program's parameters */
} levada_call;

static levada_status levada_fail(levada_error* error, levada_status status, const char* type,
                                 const char* format, const char* first, const char* second) {
  if (!error) return status;
  error->type = type;
  error->file = "";
  error->line = 0;
  snprintf(error->message, sizeof error->message, format, first, second);
  return status;
}

static levada_status levada_object(levada_error* error, const char* format, const char* first,
                                   const char* second) {
  return levada_fail(error, LEVADA_BAD_ARGUMENT, "ValueError", format, first, second);
}

static levada_status levada_no_memory(levada_error* error) {
  return levada_fail(error, LEVADA_NO_MEMORY, "MemoryError", "%s", "out of memory", 0);
}

static double levada_float_at(const void* place, int bytes) {
  if (bytes != 2) return bytes == 4 ? *(const float*)place : *(const double*)place;
  const unsigned bits = *(const uint16_t*)place, exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double size = exponent == 31 ? (fraction ? __builtin_nan("") : __builtin_inf())
                      : exponent     ? (1024 + fraction) * 0x1p-25 * (1 << exponent)
                                     : fraction * 0x1p-24;
  return bits >> 15 ? -size : size;
}

/* With no more digits than it needs, as in Python. */
static void levada_spell_float(char text[32], const void* place, int bytes) {
  const double number = levada_float_at(place, bytes);
  for (int digits = bytes == 8 ? 15 : 6; digits <= 17; ++digits) {
    snprintf(text, 32, "%.*g", digits, number == number ? number : __builtin_nan(""));
    if ((bytes == 8 ? strtod(text, 0) : strtof(text, 0)) == number) break;
  }
  if (!text[strspn(text, "-0123456789")]) strcat(text, ".0");
}

static void levada_spell(char text[72], const levada_piece* piece, const levada_cell* cell) {
  const int spare_bits = 64 - 8 * piece->bytes;
  if (piece->kind == 'b') {
    strcpy(text, *(const unsigned char*)cell ? "True" : "False");
  } else if (piece->kind == 'i') {
    sprintf(text, "%ld", (long)((unsigned long)cell->integer << spare_bits) >> spare_bits);
  } else if (piece->kind == 'u') {
    sprintf(text, "%lu", (unsigned long)cell->integer << spare_bits >> spare_bits);
  } else if (piece->kind == 'f') {
    levada_spell_float(text, cell, piece->bytes);
  } else {
    char real[32], imag[32];
    levada_spell_float(real, cell, piece->bytes / 2);
    levada_spell_float(imag, (const char*)cell + piece->bytes / 2, piece->bytes / 2);
    sprintf(text, "(%s%s%sj)", real, imag[0] == '-' ? "" : "+", imag);
  }
}

static levada_status levada_report(levada_error* error, const levada_failure* failure,
                                   const levada_cell* cells) {
  if (!error) return failure->status;
  *error = (levada_error){failure->type, failure->file, failure->line};
  for (const levada_piece* piece = failure->message;; ++piece) {
    char number[72] = "";
    if (piece->kind) levada_spell(number, piece, &cells[piece->cell]);
    const size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, "%s%s", piece->text, number);
    if (!piece->kind) return failure->status;
  }
}

static levada_status levada_report_status(levada_error* error, int status, const levada_code* code,
                                          const levada_cell* values) {
  if (status <= LEVADA_FIRST_FAILURE)
    return levada_report(error, &code->failures[LEVADA_FIRST_FAILURE - status], values);
  if (status == LEVADA_OUT_OF_MEMORY) return levada_no_memory(error);
  if (status == LEVADA_TOO_DEEP)
    return levada_fail(error, LEVADA_RAISED, "RecursionError", "%s", "the stack is used up", 0);
  return levada_fail(error, LEVADA_UNSUPPORTED, "RuntimeError", "%s",
                     "the code needs something that only Python can give it", 0);
}

static int levada_is_empty(const levada_input* array) {
  for (int axis = 0; axis < array->rank; ++axis) {
    if (array->shape[axis] == 0) return 1;
  }
  return 0;
}

/* Finds the addresses that an array reaches, unless they overflow. */
static int levada_bound(const levada_input* array, intptr_t* begin, intptr_t* end) {
  *begin = *end = (intptr_t)array->data;
  if (levada_is_empty(array)) return 1;
  for (int axis = 0; axis < array->rank; ++axis) {
    intptr_t reach, *side = array->strides[axis] < 0 ? begin : end;
    if (__builtin_mul_overflow(array->shape[axis] - 1, array->strides[axis], &reach) ||
        __builtin_mul_overflow(reach, array->bytes, &reach) ||
        __builtin_add_overflow(*side, reach, side))
      return 0;
  }
  return *begin >= 0 && !__builtin_add_overflow(*end, array->bytes, end);
}

static const char* levada_fault_of(const levada_input* array) {
  intptr_t begin, end;
  for (int axis = 0; axis < array->rank; ++axis) {
    if (array->shape[axis] < 0) return "has a negative extent";
  }
  if (levada_is_empty(array)) return 0;
  if (!array->data) return "has elements, but its `data` is null";
  if ((uintptr_t)array->data % array->alignment) return "is not aligned for its type";
  return levada_bound(array, &begin, &end) ? 0 : "has extents and strides that no memory can have";
}

static const int* levada_overlapping(const levada_call* call) {
  for (const int(*pair)[2] = call->apart; (*pair)[0] >= 0; ++pair) {
    intptr_t begin[2], end[2];
    for (int side = 0; side < 2; ++side)
      levada_bound(&call->inputs[(*pair)[side]], &begin[side], &end[side]);
    if (begin[0] < end[0] && begin[1] < end[1] && begin[0] < end[1] && begin[1] < end[0])
      return *pair;
  }
  return 0;
}

static int levada_attempt(const levada_call* call, levada_function* entry, levada_cell* results) {
  if (levada_overlapping(call)) return LEVADA_DECLINED;
  levada_cell* cell = call->cells;
  levada_owner owner = 1;
  for (const levada_input* input = call->inputs; input < call->inputs + call->input_count; ++input) {
    if (input->rank < 0) {
      memcpy(cell++, input->data, input->bytes);
      continue;
    }
    (cell++)->reference = (levada_reference){owner, (void*)input->data};
    owner += 2;
    for (int axis = 0; axis < input->rank; ++axis) (cell++)->integer = input->shape[axis];
    for (int axis = 0; axis < input->rank; ++axis) (cell++)->integer = input->strides[axis];
  }
  return levada_standalone_run(entry, call->cells, results);
}

/* For a call that has been declined. `finder` returns the number of the precondition to blame. */
static levada_status levada_explain(levada_error* error, const levada_call* call,
                                    const levada_code* finder) {
  const int* pair = levada_overlapping(call);
  if (pair) {
    return levada_object(error, "`%s` and `%s` overlap, and the code assumes that they do not",
                         call->inputs[pair[0]].name, call->inputs[pair[1]].name);
  }
  levada_cell results[LEVADA_MAX_FAILURE_VALUES];
  const int unmet = levada_attempt(call, finder->entry, results);
  return levada_report(error, &finder->failures[unmet], call->cells);
}

/* Takes over the reference in a result's cell. `*spare` is used up if it is to a buffer. */
static levada_memory* levada_hold(const levada_call* call, levada_cell* cell,
                                  levada_memory** spare) {
  const levada_owner owner = cell->reference.owner;
  cell->reference.owner = 0;
  if (owner % 2 == 0) {
    if (!owner) return 0;
    levada_memory* memory = *spare;
    *spare = 0;
    *memory = (levada_memory){1, owner, levada_standalone_release};
    return memory;
  }
  const levada_input* viewed = call->inputs;
  for (levada_owner number = 1; viewed->rank < 0 || number < owner; ++viewed)
    number += viewed->rank < 0 ? 0 : 2;
  if (viewed->memory) __atomic_add_fetch(&viewed->memory->holds, 1, __ATOMIC_RELAXED);
  return viewed->memory;
}

static void levada_let_go(levada_memory* memory) {
  if (!memory || __atomic_sub_fetch(&memory->holds, 1, __ATOMIC_ACQ_REL) > 0) return;
  memory->release(memory->owner);
  free(memory);
}

/* Where `cpuid` tells of a feature, and the registers that the system must save for it. */
typedef struct {
  const char* name;
  unsigned leaf, subleaf, place, bit, state;
} levada_feature;

static int levada_has(const levada_feature* feature) {
  unsigned words[4], saved = 0, high;
  __cpuid(1, words[0], words[1], words[2], words[3]);
  if (words[2] >> 27 & 1) __asm__ volatile("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
  return __get_cpuid_count(feature->leaf, feature->subleaf, words, words + 1, words + 2, words + 3) &&
         (words[feature->place] >> feature->bit & 1) && (saved & feature->state) == feature->state;
}

/* Each list ends with a feature that has no name. */
static const char* levada_lacking(const levada_feature* features) {
  while (features->name && levada_has(features)) ++features;
  return features->name;
}

/* The last instruction set that this processor has, or -1. */
static int levada_choose(const levada_feature* const* sets, int count) {
  static int known = -2;
  int chosen = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (chosen != -2) return chosen;
  for (chosen = count - 1; chosen >= 0 && levada_lacking(sets[chosen]);) --chosen;
  __atomic_store_n(&known, chosen, __ATOMIC_RELAXED);
  return chosen;
}
