#include "runtime/counters/papi.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "runtime/counters/papi_api.hpp"
#include "runtime/counters/perf.hpp"
#include "runtime/device/library.hpp"
#include "runtime/fork.hpp"

namespace levada::runtime::counters {
namespace {

constexpr int kCpuComponent = 0;

/// For all but reading, which touches only the one event set.
std::mutex setup;
[[maybe_unused]] const bool is_fork_safe = hold_across_fork<setup>();

unsigned long this_thread() { return gettid(); }

#define LEVADA_DECLARE(name, result, parameters) result(*name) parameters = nullptr;
#define LEVADA_FIND(name, result, parameters) library.find(#name, name);

struct Papi {
  Papi() {
    const device::Library library{"libpapi.so.7.2", "libpapi.so.7.1", "libpapi.so.7.0",
                                  "libpapi.so"};
    try {
      library.required("PAPI", "Install it, or use one of perf's names from `levada events`");
      LEVADA_PAPI_FUNCTIONS(LEVADA_FIND)
      start();
    } catch (const std::runtime_error& error) {
      obstacle = error.what();
    }
  }

  // It starts only for a caller that names its very version, and has no call that tells which.
  void start() const {
    constexpr int kMinors = 10;
    int status = papi::kInvalid;
    for (int minor = 0; minor < kMinors && status == papi::kInvalid; ++minor)
      status = PAPI_library_init(papi::version(7, minor));
    if (status == papi::kInvalid) throw Unavailable("the PAPI that is installed is not version 7");
    check(std::min(status, 0), "start");
    PAPI_thread_init(this_thread);  // It refuses if the program has chosen already, which is fine.
  }

  void check(int status, std::string_view action) const {
    if (status == 0) return;
    const char* text = PAPI_strerror(status);
    std::string reason = fmt::format("PAPI cannot {} ({})", action, text != nullptr ? text : "?");
    if (const std::string cause = hardware_obstacle(); !cause.empty()) {
      reason += ": " + cause;
    } else if (status == papi::kConflict) {
      reason += ". Ask for fewer events at a time";
    }
    throw Unavailable(reason);
  }

  LEVADA_PAPI_FUNCTIONS(LEVADA_DECLARE)
  std::string obstacle;
};

/// Ready for the calling thread: PAPI crashes on one that it has not met.
const Papi& library() {
  static const auto& loaded = *new Papi;
  if (loaded.obstacle.empty()) loaded.PAPI_register_thread();
  return loaded;
}

/// PAPI runs one set at a time for a thread, so all of that thread's counters share this one.
class EventSet {
 public:
  EventSet() { papi_.check(papi_.PAPI_create_eventset(&set_), "count on this CPU"); }
  EventSet(const EventSet&) = delete;
  EventSet& operator=(const EventSet&) = delete;

  ~EventSet() {
    if (!is_ours()) return;  // Stopping it would stop the parent's counters.
    const std::lock_guard lock(setup);
    papi_.PAPI_register_thread();
    if (is_running_) papi_.PAPI_stop(set_, counts_.data());
    papi_.PAPI_cleanup_eventset(set_);
    papi_.PAPI_destroy_eventset(&set_);
  }

  bool is_ours() const { return getpid() == process_; }

  /// Returns the event's place. Only the counted thread may call.
  std::size_t add(int code) {
    const std::lock_guard lock(mutex_);
    const std::size_t place = std::ranges::find(codes_, code) - codes_.begin();
    if (place < codes_.size()) return place;
    if (!is_bound_) {
      papi_.check(papi_.PAPI_assign_eventset_component(set_, kCpuComponent), "count on this CPU");
      // Unattached, PAPI would take the reader's own registers for this thread's. Without a PMU
      // there are none to mistake, and it refuses to attach.
      if (hardware_obstacle().empty())
        papi_.check(papi_.PAPI_attach(set_, this_thread()), "attach to a thread");
      is_bound_ = true;
    }
    stop();
    const int status = papi_.PAPI_add_event(set_, code);
    if (status == 0) {
      codes_.push_back(code);
      counts_.push_back(0);
      earlier_.push_back(0);
    }
    if (!codes_.empty()) {
      papi_.check(papi_.PAPI_start(set_), "start counting");
      is_running_ = true;
    }
    papi_.check(status, "count it");
    return place;
  }

  double read(std::size_t place) {
    const std::lock_guard lock(mutex_);
    if (!is_running_) throw Unavailable("PAPI cannot count these events together");
    papi_.check(papi_.PAPI_read(set_, counts_.data()), "read it");
    return static_cast<double>(earlier_[place] + counts_[place]);
  }

 private:
  void stop() {
    if (!is_running_) return;
    is_running_ = false;
    papi_.check(papi_.PAPI_stop(set_, counts_.data()), "stop counting");
    std::ranges::transform(earlier_, counts_, earlier_.begin(), std::plus());
  }

  const Papi& papi_ = library();
  const pid_t process_ = getpid();
  std::mutex mutex_;
  int set_ = papi::kNoSet;
  bool is_bound_ = false;
  bool is_running_ = false;
  std::vector<int> codes_;
  std::vector<long long> counts_;
  std::vector<long long> earlier_;  ///< Each start counts from zero.
};

class PapiCounter final : public ThreadCounter {
 public:
  PapiCounter(std::shared_ptr<EventSet> set, std::size_t place)
      : set_(std::move(set)), place_(place) {}
  double read() override { return set_->read(place_); }

 private:
  std::shared_ptr<EventSet> set_;
  std::size_t place_;
};

/// PAPI counts outside the kernel, where these never happen.
void refuse_kernel_event(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  for (const auto& [sign, instead] : {std::pair{"switches", "context-switches"},
                                      {"perf::cs:", "context-switches"},
                                      {"migrations", "cpu-migrations"}}) {
    if (name.find(sign) != std::string::npos && name.find("perf") != std::string::npos)
      throw Unavailable(fmt::format("through PAPI it would always read 0. Ask for {}", instead));
  }
}

}  // namespace

std::vector<std::string> papi_presets() {
  const std::lock_guard lock(setup);
  std::vector<std::string> names;
  if (!library().obstacle.empty()) return names;
  int code = papi::kFirstPreset;
  do {
    std::array<char, papi::kNameBytes> name{};
    if (library().PAPI_event_code_to_name(code, name.data()) == 0) names.emplace_back(name.data());
  } while (library().PAPI_enum_event(&code, papi::kEveryEvent) == 0);
  return names;
}

bool papi_knows(const std::string& name) {
  const std::lock_guard lock(setup);
  int code = 0;
  return library().obstacle.empty() && library().PAPI_event_name_to_code(name.c_str(), &code) == 0;
}

std::unique_ptr<ThreadCounter> count_with_papi(const std::string& name) {
  thread_local std::weak_ptr<EventSet> set_of_thread;
  std::shared_ptr<EventSet> set = set_of_thread.lock();  // Outlives the lock, which its end takes.
  if (set != nullptr && !set->is_ours()) set.reset();
  const std::lock_guard lock(setup);
  if (!library().obstacle.empty()) throw Unavailable(library().obstacle);
  refuse_kernel_event(name);
  int code = 0;
  library().check(library().PAPI_event_name_to_code(name.c_str(), &code), "find it on this CPU");
  if (set == nullptr) set_of_thread = set = std::make_shared<EventSet>();
  return std::make_unique<PapiCounter>(set, set->add(code));
}

}  // namespace levada::runtime::counters
