#include "runtime/profile/profile.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace levada::runtime::profile {
namespace {

constexpr std::size_t kMostSpansOfSite = 1000;
constexpr long kMostSpans = 100'000;
/// Spans are granted so many at a time, so that threads seldom meet at the budget.
constexpr std::size_t kSpansGranted = 50;

std::atomic<long> profiles_made = 0;

}  // namespace

void Tally::add_time(double taken) {
  least = calls++ == 0 ? taken : std::min(least, taken);
  most = std::max(most, taken);
  seconds += taken;
  squares += taken * taken;
}

void Tally::add_work(const Work& work, int threads) {
  const auto leading = static_cast<long>(std::bit_floor<unsigned long>(work.working_set));
  const long size = work.working_set & (leading | leading >> 1);
  auto load = std::ranges::find_if(
      loads, [&](const Load& one) { return one.threads == threads && one.size == size; });
  if (load == loads.end()) load = loads.insert(load, {threads, size});
  load->single_flops += static_cast<double>(work.single_flops);
  load->double_flops += static_cast<double>(work.double_flops);
  load->bytes += static_cast<double>(work.bytes);
  load->read_bytes += static_cast<double>(work.read_bytes);
  load->working_set = std::max(load->working_set, work.working_set);
  doubtful_bytes += static_cast<double>(work.doubtful_bytes);
}

Profile::Profile(std::vector<counters::Event> events)
    : serial_(++profiles_made), events_(std::move(events)) {}

Profile::~Profile() {
  for (Log* log = logs_; log != nullptr;) delete std::exchange(log, log->next);
}

Log& Profile::claim_log() {
  Log* log = logs_;
  while (log != nullptr && log->is_claimed.exchange(true)) log = log->next;
  if (log != nullptr) return *log;
  log = new Log;
  while (!logs_.compare_exchange_weak(log->next, log)) {
  }
  return *log;
}

void Profile::add_span(Tally& tally, const Span& span) {
  if (tally.spans.size() % kSpansGranted == 0) {
    if (tally.spans.size() >= kMostSpansOfSite ||
        spans_.load(std::memory_order_relaxed) >= kMostSpans)
      return;
    spans_ += kSpansGranted;
  }
  tally.spans.push_back(span);
}

void Profile::add_count(Tally& tally, std::size_t event, double value,
                        const std::string& obstacle) const {
  using counters::Combination;
  tally.counts.resize(events_.size());
  Count& count = tally.counts[event];
  if (!obstacle.empty()) {
    if (count.obstacle.empty()) count.obstacle = obstacle;
    return;
  }
  const Combination how = events_[event].combination;
  count.value = count.reads++ == 0            ? value
                : how == Combination::Minimum ? std::min(count.value, value)
                : how == Combination::Maximum ? std::max(count.value, value)
                                              : count.value + value;
}

void Profile::for_each_tally(
    const std::function<void(const SiteTable&, std::size_t, const Tally&)>& visit) {
  for (Log* log = logs_; log != nullptr; log = log->next) {
    std::unique_lock lock(log->mutex);
    const auto copied = log->tallies;  // `visit` may run code that is profiled
    lock.unlock();
    for (const auto& [table, tallies] : copied) {
      for (std::size_t site = 0; site < tallies.size(); ++site) {
        if (tallies[site].calls > 0) visit(*table, site, tallies[site]);
      }
    }
  }
}

}  // namespace levada::runtime::profile
