#include "runtime/native/tally.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <numeric>

namespace levada::runtime::native {
namespace {

const bool is_counting = [] {
  const char* setting = std::getenv("_LEVADA_COUNT_NESTS");
  return setting != nullptr && *setting == '1';
}();

std::atomic<levada_tally*> newest;

}  // namespace

void count(const levada_nest& nest, int outcome) {
  if (!is_counting) return;
  levada_tally& tally = *nest.tally;
  std::atomic_ref(tally.counts[outcome]).fetch_add(1, std::memory_order_relaxed);
  if (std::atomic_ref(tally.nest).exchange(&nest) != nullptr) return;
  while (!newest.compare_exchange_weak(tally.next, &tally)) {
  }
}

void print_tallies() {
  constexpr std::array<const char*, LEVADA_OUTCOMES> kCauses{"", "overlap", "no threads",
                                                             "scattered rows", "unfit"};
  for (const levada_tally* tally = newest; tally != nullptr; tally = tally->next) {
    const auto& counts = tally->counts;
    dprintf(STDERR_FILENO, "levada: %s: ran %ld, declined %ld", tally->nest->place,
            counts[LEVADA_RAN], std::reduce(counts + LEVADA_RAN + 1, counts + LEVADA_OUTCOMES));
    for (int cause = LEVADA_RAN + 1; cause < LEVADA_OUTCOMES; ++cause) {
      if (counts[cause] > 0) dprintf(STDERR_FILENO, "; %s: %ld", kCauses[cause], counts[cause]);
    }
    dprintf(STDERR_FILENO, "\n");
  }
}

}  // namespace levada::runtime::native
