#include "runtime/counters/host_counters.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <mutex>

#include "runtime/counters/papi.hpp"
#include "runtime/counters/perf.hpp"
#include "runtime/team_watchers.hpp"

namespace levada::runtime::counters {
namespace {

std::unique_ptr<ThreadCounter> count_this_thread(const Event& event) {
  if (const auto known = find_perf_event(event.name)) return count_with_perf(*known);
  return count_with_papi(event.name);
}

/// Unlike the system's ids, these are never used again.
long serial_of_this_thread() {
  static std::atomic<long> last;
  thread_local const long serial = ++last;
  return serial;
}

}  // namespace

// Each thread has counters of its own. Inherited ones would miss the workers that exist already,
// and would take in every unrelated thread that this one starts.
struct HostCounters::State final : TeamWatcher {
  /// A place in the team, with the counters of the thread that had it last.
  struct Seat {
    long thread = 0;
    std::vector<std::unique_ptr<ThreadCounter>> counters;
  };

  explicit State(std::span<const Event> asked)
      : events(asked.begin(), asked.end()),
        failures(asked.size()),
        retired(asked.size()),
        latest(asked.size()) {
    for (std::size_t i = 0; i < events.size(); ++i) {
      if (events[i].is_on_gpu) failures[i] = "it counts on a CUDA device, and this ran on the host";
    }
  }

  void greet(int number) noexcept override {
    const std::lock_guard lock(mutex);
    restart_if_forked();
    take_seat(number);
  }

  void take_seat(std::size_t number) {
    const long thread = serial_of_this_thread();
    if (number >= seats.size()) seats.resize(number + 1);
    if (seats[number].thread == thread) return;
    // LLVM's OpenMP may give a worker another number.
    for (Seat& seat : seats) {
      if (seat.thread == thread) return std::swap(seat, seats[number]);
    }
    Seat& seat = seats[number];
    add_counts(seat, retired);
    seat.thread = thread;
    seat.counters.clear();
    seat.counters.resize(events.size());
    for_each_readable([&](std::size_t i) { seat.counters[i] = count_this_thread(events[i]); });
  }

  void add_counts(const Seat& seat, std::vector<double>& totals) {
    if (seat.thread == 0) return;
    for_each_readable([&](std::size_t i) { totals[i] += seat.counters[i]->read(); });
  }

  void for_each_readable(const auto& step) {
    for (std::size_t i = 0; i < events.size(); ++i) {
      try {
        if (failures[i].empty()) step(i);
      } catch (const Unavailable& reason) {
        failures[i] = reason.what();
      }
    }
  }

  // What a child inherits goes on counting its parent's threads.
  void restart_if_forked() {
    const pid_t current = getpid();
    if (current == process) return;
    process = current;
    retired = latest;
    seats.clear();
  }

  void update() {
    restart_if_forked();
    take_seat(0);
    latest = retired;
    for (const Seat& seat : seats) add_counts(seat, latest);
    if (obstacles != failures) obstacles = failures;
  }

  const std::vector<Event> events;
  std::vector<std::string> obstacles;  ///< The owner's copy of `failures`, which needs no lock.
  bool is_idle = false;                ///< Nothing could be read from the start.

  std::mutex mutex;  ///< Shared with this team's workers alone.
  std::vector<std::string> failures;
  std::vector<double> retired;  ///< The counts of threads that have lost their seats.
  std::vector<double> latest;
  std::vector<Seat> seats;
  pid_t process = getpid();
};

HostCounters::HostCounters(std::span<const Event> events)
    : state_(std::make_shared<State>(events)) {
  state_->update();
  state_->is_idle = std::ranges::none_of(state_->obstacles, &std::string::empty);
  if (!state_->is_idle) watch_team(state_);
}

HostCounters::~HostCounters() = default;

const std::vector<std::string>& HostCounters::obstacles() const { return state_->obstacles; }

void HostCounters::read(std::span<double> totals) {
  State& state = *state_;
  std::unique_lock lock(state.mutex, std::defer_lock);
  if (!state.is_idle) {
    lock.lock();
    state.update();
  }
  for (std::size_t i = 0; i < state.events.size(); ++i) {
    totals[i] =
        state.obstacles[i].empty() ? state.latest[i] : std::numeric_limits<double>::quiet_NaN();
  }
}

}  // namespace levada::runtime::counters
