/* A worker that is late, or that loses its processor. It needs two threads. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "harness.h"

static pthread_t runners[2];
static _Atomic int has_begun, is_held;
static int stalls;

static int body(const levada_runtime* runtime, void* captured, long begin, long end, long chunk,
                levada_cell* failure) {
  runners[chunk] = pthread_self();
  if (stalls && chunk == 1) has_begun = 1, usleep(400000);
  while (stalls && !has_begun) sched_yield();
  return 0;
}

static int once(const levada_runtime* runtime, const levada_cell* arguments, levada_cell* results) {
  return runtime->parallel_for(runtime, body, NULL, 0, 2, 0, results);
}
NEST(nest, LEVADA_USES_THREADS | LEVADA_NEEDS_THREADS, once, "");

static void hold(int signal) {
  for (is_held = 1; is_held;) usleep(100);
}

int main(void) {
  stalls = 1;
  CHECK(runs(&nest, NULL, 0) && runners[1] != runners[0]);
  CHECK(!runs(&nest, NULL, 0));
  usleep(210000);

  /* Workers block all signals but faults. */
  signal(SIGTRAP, hold);
  pthread_kill(runners[1], SIGTRAP);
  while (!is_held) sched_yield();
  stalls = 0;
  CHECK(runs(&nest, NULL, 0) && runners[1] == pthread_self());
  is_held = 0;
}
