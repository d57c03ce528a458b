/* Usage: threads COUNT, where a parallel loop is to get that many. */
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include "harness.h"

enum { kPieces = 12, kSteps = 50 };

typedef struct {
  pthread_t thread;
  long steps;
  double third, tiny;
} Piece;

static int body(const levada_runtime* runtime, void* captured, long begin, long end, long chunk,
                levada_cell* failure) {
  /* In the first step all threads meet, so that none stands in for another. */
  static _Atomic long arrived;
  if (((Piece*)captured)[begin].steps == 0 && end - begin < kPieces) {
    const long meeting = atomic_fetch_add(&arrived, end - begin) / kPieces;
    while (arrived / kPieces == meeting) sched_yield();
  }
  volatile double one = 1, least = 0x1p-1022;
  for (Piece* piece = (Piece*)captured + begin; begin++ < end; ++piece) {
    if (piece->steps++ == 0) *piece = (Piece){pthread_self(), 1, one / 3, least / 2};
    if (begin == kPieces) one = one / (one - 1), one = 1;
  }
  errno = ERANGE;
  return 0;
}

static int in_steps(const levada_runtime* runtime, const levada_cell* arguments,
                    levada_cell* results) {
  for (int step = 0; step < kSteps; ++step)
    runtime->parallel_for(runtime, body, arguments[0].reference.address, 0, kPieces, 0, results);
  return 0;
}
NEST(anywhere, LEVADA_USES_THREADS, in_steps, "w");
NEST(only_threaded, LEVADA_USES_THREADS | LEVADA_NEEDS_THREADS, in_steps, "w");

/* Zero if the nest is declined. */
static int threads_of(const levada_nest* nest) {
  Piece pieces[kPieces] = {0};
  const levada_axis axis = {sizeof pieces / 8, 8};
  const levada_operand operand = {(char*)pieces, &axis, 1, 8, LEVADA_WRITTEN};
  errno = 0;
  feclearexcept(FE_ALL_EXCEPT);
  if (!runs(nest, &operand, 1)) return 0;
  CHECK(errno == 0 && fetestexcept(FE_DIVBYZERO));
  volatile double one = 1, least = 0x1p-1022;
  int threads = 1;
  for (int n = 0; n < kPieces; ++n) {
    CHECK(pieces[n].steps == kSteps && pieces[n].third == one / 3);
    CHECK(pieces[n].tiny == least / 2);
    threads += n > 0 && pieces[n].thread != pieces[n - 1].thread;
  }
  return threads;
}

static void* call_often(void* unused) {
  for (int call = 0; call < 50; ++call) CHECK(threads_of(&anywhere) > 0);
  return NULL;
}

static void* call_in_vain(void* unused) {
  CHECK(threads_of(&anywhere) == 0);
  return NULL;
}

int main(int argc, char** argv) {
  const int wanted = atoi(argv[1]);
  CHECK(threads_of(&anywhere) == wanted);
  CHECK(threads_of(&only_threaded) == (wanted > 1 ? wanted : 0));

  fesetround(FE_UPWARD);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  CHECK(threads_of(&anywhere) == wanted);
  fesetenv(FE_DFL_ENV);
  CHECK(threads_of(&anywhere) == wanted);

  _MM_SET_EXCEPTION_MASK(_MM_MASK_MASK & ~_MM_MASK_INVALID);
  CHECK(threads_of(&anywhere) == 0);
  fesetenv(FE_DFL_ENV);

  const pid_t child = fork();
  CHECK(threads_of(&anywhere) == wanted);
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
  CHECK(threads_of(&anywhere) == 1 && threads_of(&only_threaded) == 0);
#endif
  if (child == 0) return 0;
  int status = 1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);

  pthread_t callers[3];
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 1 << 16);
  CHECK(pthread_create(callers, &small_stack, call_in_vain, NULL) == 0);
  pthread_join(callers[0], NULL);

  for (int n = 0; n < 3; ++n) pthread_create(&callers[n], NULL, call_often, NULL);
  for (int n = 0; n < 3; ++n) pthread_join(callers[n], NULL);
}
