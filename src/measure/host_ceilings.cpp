#include <fmt/core.h>

#include <algorithm>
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
    case 2: SWEEP(2, at(1) = at(0) + one) break;
    case 3: SWEEP(4, EACH(s, 2) STREAM(s + 2, at(s))) break;
    case 4: SWEEP(2, EACH(s, 2) STREAM(s, one)) break;
    case 5: SWEEP(1, at(0) += one) break;
    case 6: SWEEP(4, EACH(s, 4) at(s) += one) break;
    case 7: SWEEP(2, at(0) += at(1)) break;
  }
}

#define PEAK(type, name) \
  __attribute__((optimize("fp-contract=fast"))) static void name(long rounds) { \
    _Pragma("STDC FP_CONTRACT ON") \
    type x[12], factor = {0}; \
    EACH(k, 12) { x[k] = factor; OPAQUE(x[k]); } \
    OPAQUE(factor); \
    while (rounds-- > 0) EACH(k, 12) { x[k] = x[k] + factor * factor; OPAQUE(x[k]); OPAQUE(factor); } \
  }
PEAK(singles, peak_in_singles)
PEAK(doubles, peak_in_doubles)

/* The arguments are the kernel, the rounds, the memory, its pieces, their bytes, and whether to turn. */
int levada_main(const levada_runtime* runtime, const levada_cell* given, levada_cell* results) {
  const long kernel = given[0].integer, rounds = given[1].integer, pieces = given[3].integer;
  const long length = given[4].integer / WIDTH;
  if (kernel < 0) return (kernel == -1 ? peak_in_singles : peak_in_doubles)(rounds), 0;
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

/// What each kernel moves, in sizes of its memory: read, copy, non-temporal, and in place.
constexpr double kTraffic[] = {1, 1, 1, 1, 1, 2, 2, 1.5};
constexpr bool kIsNonTemporal[std::size(kTraffic)] = {false, false, false, true, true};
constexpr long kInPlace = 5;
constexpr int kPeakChains = 12;
constexpr long kGrain = 512;
constexpr long kLeastPiece = 256 << 10;
constexpr long kMostPieces = 32;
// Enough for about a millisecond or more, beside which waking the threads is nothing.
constexpr long kPeakRounds = 1 << 20;
constexpr long kBytesForEachThread = 128 << 20;
constexpr int kRuns = 4;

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

double seconds_of(Job job, int threads) {
  const auto run = [](const levada_runtime*, void* captured, long, long, long thread,
                      levada_cell*) {
    const Job& given = *static_cast<const Job*>(captured);
    const long start =
        reinterpret_cast<long>(given.memory + thread * given.pieces * given.piece_bytes);
    std::vector<levada_cell> cells;
    for (const long word :
         {given.kernel, given.rounds, start, given.pieces, given.piece_bytes, long{given.turns}})
      cells.push_back({.integer = word});
    return kernels()(nullptr, cells.data(), nullptr);
  };
  kernels();
  const double start = runtime::profile::now();
  runtime::parallel_for(nullptr, run, &job, 0, threads, threads, nullptr);
  return runtime::profile::now() - start;
}

/// Rounds in a second.
double best_rate(Job job, int threads) {
  double least = seconds_of(job, threads);
  for (int run = 1; run < kRuns; ++run) least = std::min(least, seconds_of(job, threads));
  return static_cast<double>(job.rounds) / least;
}

}  // namespace

double host_bandwidth(long bytes, int threads, bool is_memory) {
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
  seconds_of(job, threads);  // each thread gets its own pages
  job.rounds = std::max(kBytesForEachThread / (size / threads), is_memory ? 1L : 2L);
  double best = 0;
  for (job.kernel = 0; job.kernel < std::ssize(kTraffic); ++job.kernel) {
    if (kIsNonTemporal[job.kernel] && share <= machine::capacities().l2_bytes) continue;
    best =
        std::max(best, kTraffic[job.kernel] * static_cast<double>(size) * best_rate(job, threads));
  }
  return best;
}

double host_flops(bool is_single, int threads) {
  const int lanes = machine::vector_bytes() / (is_single ? 4 : 8);
  return 2.0 * kPeakChains * lanes * threads *
         best_rate({.kernel = is_single ? -1 : -2, .rounds = kPeakRounds}, threads);
}

}  // namespace levada::measure
