/* What each program here starts with. A comment on a loop's line says what is to become of it. */
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline))
#define PLAIN __attribute__((noinline, optnone))

PLAIN static unsigned draw(void) {
  static unsigned state = 1;
  return (state = state * 1664525u + 1013904223u) >> 8;
}

PLAIN static double* numbers(long count) {
  double* all = (double*)malloc(count * sizeof *all);
  for (long i = 0; i < count; i++) all[i] = draw() % 2001 / 1000.0 - 0.7;
  return all;
}

PLAIN static int* integers(long count, int below) {
  int* all = (int*)malloc(count * sizeof *all);
  for (long i = 0; i < count; i++) all[i] = draw() % below;
  return all;
}

PLAIN static void show(const char* what, const void* start, size_t bytes) {
  uint64_t hash = 14695981039346656037u;
  for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const unsigned char*)start)[i]) * 1099511628211u;
  printf("%s %016llx\n", what, (unsigned long long)hash);
}

#define SHOW(array, count) show(#array, array, (count) * sizeof *(array))
