#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <memory>
#include <vector>

#include "abi_text.hpp"
#include "driver/executable.hpp"
#include "machine/capacities.hpp"
#include "machine/cpu.hpp"
#include "measure/ceilings.hpp"
#include "runtime/buffers.hpp"
#include "runtime/profile/profile.hpp"
#include "runtime/threads.hpp"

namespace levada::measure {
namespace {

// Built by the same compiler as the programs, for the same instructions.
constexpr std::string_view kKernels = R"(
typedef float singles __attribute__((vector_size(WIDTH)));
typedef double doubles __attribute__((vector_size(WIDTH)));
typedef long words __attribute__((vector_size(WIDTH)));
#define OPAQUE(x) __asm__ volatile("" : "+v"(x))
#define EACH(k, count) _Pragma("GCC unroll 16") for (int k = 0; k < count; ++k)
#define LINE (64 / WIDTH)

/* Walks `streams` equal parts of a piece side by side. `at(s)` is the vector at hand in part s. */
#define SWEEP(streams, statement) \
  for (words *p = piece, *end = p + length / streams; p < end; p += 2 * LINE) \
    EACH(k, 2 * LINE) { const long gap = length / streams; statement; }
#define at(s) p[(s) * gap + k]
#define READ(s) { words x = at(s); OPAQUE(x); }
#define STREAM(s, value) { words x = value; __asm__(STREAMING_STORE " %1, %0" : "=m"(at(s)) : "v"(x)); }

static void sweep(long kernel, words* piece, long length, words one) {
  switch (kernel) {
    case 0: SWEEP(1, READ(0)) break;
    case 1: SWEEP(4, EACH(s, 4) READ(s)) break;
    case 2: SWEEP(2, EACH(s, 2) { READ(s) if (k % LINE == 0) __builtin_prefetch(&at(s) + 16 * LINE); }) break;
    case 3: SWEEP(2, at(1) = at(0) + one) break;
    case 4: SWEEP(4, EACH(s, 2) STREAM(s + 2, at(s))) break;
    case 5: SWEEP(2, EACH(s, 2) STREAM(s, one)) break;
    case 6: SWEEP(1, at(0) += one) break;
    case 7: SWEEP(4, EACH(s, 4) at(s) += one) break;
    case 8: SWEEP(2, at(0) += at(1)) break;
  }
}

#ifdef __FMA__
#define ADD_SQUARE(x, y, suffix) __asm__ volatile("vfmadd231p" suffix " %1, %1, %0" : "+v"(x) : "v"(y))
#else
#define ADD_SQUARE(x, y, suffix) { OPAQUE(y); x += y * y; OPAQUE(x); }
#endif
#define PEAK(type, suffix) { \
    type x[12], y = {0}; \
    EACH(k, 12) x[k] = y; \
    for (long round = 0; round < rounds; ++round) EACH(k, 12) ADD_SQUARE(x[k], y, suffix); \
    return 0; \
  }

/* The arguments are the kernel, the rounds, the memory, its pieces, their bytes, and whether to turn. */
int levada_main(const levada_runtime* runtime, const levada_cell* given, levada_cell* results) {
  const long kernel = given[0].integer, rounds = given[1].integer, pieces = given[3].integer;
  const long length = given[4].integer / WIDTH;
  if (kernel == -1) PEAK(singles, "s")
  if (kernel == -2) PEAK(doubles, "d")
  words one = {1};
  OPAQUE(one);
  for (long round = 0; round < rounds; ++round) {
    for (long n = 0; n < pieces; ++n)
      sweep(kernel, (words*)given[2].integer + (round & given[5].integer ? pieces - 1 - n : n) * length, length, one);
    __asm__ volatile("" ::: "memory");
  }
  __asm__ volatile("sfence");
  return 0;
}
)";

enum class Kind : std::uint8_t { Read, Copy, NonTemporal, InPlace };
struct Sweep {
  Kind kind;
  double traffic = 1;  ///< In sizes of its memory.
};
/// In the order of their cases.
constexpr Sweep kSweeps[] = {{Kind::Read},       {Kind::Read},        {Kind::Read},
                             {Kind::Copy},       {Kind::NonTemporal}, {Kind::NonTemporal},
                             {Kind::InPlace, 2}, {Kind::InPlace, 2},  {Kind::InPlace, 1.5}};
constexpr long kInPlace = 6;
constexpr int kPeakChains = 12;
constexpr long kGrain = 512;
constexpr long kLeastPiece = 256 << 10;
constexpr long kMostPieces = 32;
// Enough for about a millisecond or more, beside which waking the threads is nothing.
constexpr long kPeakRounds = 1 << 20;
constexpr long kBytesForEachThread = 128 << 20;
constexpr int kFewestRuns = 4;
constexpr int kMostRuns = 8;

struct Job {
  long kernel = 0;
  long rounds = 1;
  char* memory = nullptr;
  long pieces = 0;
  long piece_bytes = 0;
  bool turns = false;
};

levada_function* kernels() {
  static const driver::Executable& loaded = *new driver::Executable(driver::load_source(
      {.text = fmt::format("{}\n#define WIDTH {}\n#define STREAMING_STORE \"{}movntps\"\n{}",
                           codegen::kAbiText, machine::vector_bytes(),
                           machine::vector_bytes() > 16 ? "v" : "", kKernels),
       .failures = {}},
      true));
  return loaded.entry;
}

double processor_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

/// Rounds in a second. The run was undisturbed if a thread was at work for nearly all of it.
Rate run_once(const Job& job, int threads) {
  struct Run {
    const Job& job;
    levada_function* kernel;
    std::vector<double> at_work;
  } shared{job, kernels(), std::vector<double>(threads)};
  const auto body = [](const levada_runtime*, void* captured, long, long, long thread,
                       levada_cell*) {
    auto& [given, kernel, at_work] = *static_cast<Run*>(captured);
    const long start =
        reinterpret_cast<long>(given.memory + thread * given.pieces * given.piece_bytes);
    const levada_cell cells[] = {
        {.integer = given.kernel}, {.integer = given.rounds},      {.integer = start},
        {.integer = given.pieces}, {.integer = given.piece_bytes}, {.integer = given.turns}};
    const double before = processor_seconds();
    kernel(nullptr, cells, nullptr);
    at_work[thread] = processor_seconds() - before;
    return 0;
  };
  const double start = runtime::profile::now();
  runtime::parallel_for(nullptr, body, &shared, 0, threads, threads, nullptr);
  const double seconds = runtime::profile::now() - start;
  return {static_cast<double>(job.rounds) / seconds,
          std::ranges::max(shared.at_work) > 0.9 * seconds};
}

Rate best_rate(const Job& job, int threads, double amount_in_round) {
  Rate best{0, false};
  for (int run = 0; run < kFewestRuns || (run < kMostRuns && !best.is_undisturbed); ++run) {
    const Rate rate = run_once(job, threads);
    best = {std::max(best.value, rate.value * amount_in_round),
            best.is_undisturbed || rate.is_undisturbed};
  }
  return best;
}

}  // namespace

Rate host_bandwidth(long bytes, int threads, bool is_memory, bool only_reads) {
  const long share = bytes / threads;
  Job job{.pieces = is_memory ? 1 : std::clamp(share / kLeastPiece, 1L, kMostPieces),
          .turns = !is_memory};
  // An odd number of grains keeps the streams of a sweep out of each other's cache sets.
  job.piece_bytes = (std::max(share / job.pieces / kGrain - 1, 0L) | 1) * kGrain;
  const long size = threads * job.pieces * job.piece_bytes;
  const std::unique_ptr<char, void (*)(char*)> memory(
      runtime::buffer_data(runtime::allocate(size, 0)),
      [](char* data) { runtime::release(reinterpret_cast<levada_owner>(data)); });
  if (!memory) throw std::bad_alloc();
  job.memory = memory.get();
  job.kernel = kInPlace;
  run_once(job, threads);  // each thread gets its own pages
  job.rounds = std::max(kBytesForEachThread / (size / threads), is_memory ? 1L : 2L);
  Rate best{0, true};
  for (job.kernel = 0; job.kernel < std::ssize(kSweeps); ++job.kernel) {
    const auto [kind, traffic] = kSweeps[job.kernel];
    if ((only_reads && kind != Kind::Read) ||
        (kind == Kind::NonTemporal && share <= machine::capacities().l2_bytes))
      continue;
    const Rate rate = best_rate(job, threads, traffic * static_cast<double>(size));
    best = {std::max(best.value, rate.value), best.is_undisturbed && rate.is_undisturbed};
  }
  return best;
}

Rate host_flops(bool is_single, int threads) {
  const int lanes = machine::vector_bytes() / (is_single ? 4 : 8);
  return best_rate({.kernel = is_single ? -1 : -2, .rounds = kPeakRounds}, threads,
                   2.0 * kPeakChains * lanes * threads);
}

}  // namespace levada::measure
