#include "runtime/counters/perf.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <fstream>
#include <system_error>

#include "runtime/counters/spelling.hpp"

namespace levada::runtime::counters {
namespace {

void add_cache_events(std::vector<PerfEvent>& events) {
  struct Part {
    const char* name;
    const char* words;
    std::uint64_t code;
  };
  constexpr Part kLoad{"load", "loads", PERF_COUNT_HW_CACHE_OP_READ};
  constexpr Part kStore{"store", "stores", PERF_COUNT_HW_CACHE_OP_WRITE};
  constexpr Part kPrefetch{"prefetch", "prefetches", PERF_COUNT_HW_CACHE_OP_PREFETCH};
  const auto add = [&](Part cache, std::initializer_list<Part> accesses) {
    for (const Part& access : accesses) {
      const auto config = [&](std::uint64_t result) {
        return cache.code | access.code << 8 | result << 16;
      };
      events.push_back({fmt::format("{}-{}", cache.name, access.words), "",
                        fmt::format("{} that reach {}", access.words, cache.words),
                        PERF_TYPE_HW_CACHE, config(PERF_COUNT_HW_CACHE_RESULT_ACCESS)});
      events.push_back({fmt::format("{}-{}-misses", cache.name, access.name), "",
                        fmt::format("{} that miss {}", access.words, cache.words),
                        PERF_TYPE_HW_CACHE, config(PERF_COUNT_HW_CACHE_RESULT_MISS)});
    }
  };
  add({"L1-dcache", "the first data cache", PERF_COUNT_HW_CACHE_L1D}, {kLoad, kStore, kPrefetch});
  add({"L1-icache", "the instruction cache", PERF_COUNT_HW_CACHE_L1I}, {kLoad, kPrefetch});
  add({"LLC", "the last cache", PERF_COUNT_HW_CACHE_LL}, {kLoad, kStore, kPrefetch});
  add({"dTLB", "the data TLB", PERF_COUNT_HW_CACHE_DTLB}, {kLoad, kStore, kPrefetch});
  add({"iTLB", "the instruction TLB", PERF_COUNT_HW_CACHE_ITLB}, {kLoad});
  add({"branch", "the branch predictor", PERF_COUNT_HW_CACHE_BPU}, {kLoad});
  add({"node", "this NUMA node's memory", PERF_COUNT_HW_CACHE_NODE}, {kLoad, kStore, kPrefetch});
}

std::vector<PerfEvent> list_events() {
  constexpr std::uint32_t kSoft = PERF_TYPE_SOFTWARE;
  constexpr std::uint32_t kHard = PERF_TYPE_HARDWARE;
  std::vector<PerfEvent> events = {
      {"task-clock", "", "nanoseconds on a CPU", kSoft, PERF_COUNT_SW_TASK_CLOCK},
      {"cpu-clock", "", "nanoseconds on a CPU, by its own timer", kSoft, PERF_COUNT_SW_CPU_CLOCK},
      {"page-faults", "faults", "page faults", kSoft, PERF_COUNT_SW_PAGE_FAULTS},
      {"minor-faults", "", "page faults without I/O", kSoft, PERF_COUNT_SW_PAGE_FAULTS_MIN},
      {"major-faults", "", "page faults with I/O", kSoft, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
      {"context-switches", "cs", "times that a thread left its CPU", kSoft,
       PERF_COUNT_SW_CONTEXT_SWITCHES, true},
      {"cpu-migrations", "migrations", "moves to another CPU", kSoft, PERF_COUNT_SW_CPU_MIGRATIONS,
       true},
      {"cycles", "cpu-cycles", "core cycles", kHard, PERF_COUNT_HW_CPU_CYCLES},
      {"ref-cycles", "", "cycles at the base frequency", kHard, PERF_COUNT_HW_REF_CPU_CYCLES},
      {"bus-cycles", "", "bus cycles", kHard, PERF_COUNT_HW_BUS_CYCLES},
      {"instructions", "", "retired instructions", kHard, PERF_COUNT_HW_INSTRUCTIONS},
      {"cache-references", "", "accesses to a cache, usually the last", kHard,
       PERF_COUNT_HW_CACHE_REFERENCES},
      {"cache-misses", "", "misses of a cache, usually the last", kHard,
       PERF_COUNT_HW_CACHE_MISSES},
      {"branches", "branch-instructions", "retired branches", kHard,
       PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
      {"branch-misses", "", "mispredicted branches", kHard, PERF_COUNT_HW_BRANCH_MISSES},
      {"stalled-cycles-frontend", "idle-cycles-frontend", "cycles stalled at issue", kHard,
       PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
      {"stalled-cycles-backend", "idle-cycles-backend", "cycles stalled at retirement", kHard,
       PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
  };
  add_cache_events(events);
  return events;
}

std::optional<PerfEvent> raw_event(std::string_view name) {
  if (!name.starts_with('r')) return std::nullopt;
  std::uint64_t config = 0;
  const char* end = name.data() + name.size();
  const auto parsed = std::from_chars(name.data() + 1, end, config, 16);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return PerfEvent{std::string(name), "", "a raw event of this CPU", PERF_TYPE_RAW, config};
}

/// For the calling thread. Returns a descriptor, or -1 with `errno` set.
int open_event(std::uint32_t type, std::uint64_t config, bool counts_kernel) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = type;
  attributes.config = config;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  // Counters that take turns give estimates, which mean nothing for a region shorter than a turn.
  attributes.pinned = 1;
  attributes.exclude_kernel = !counts_kernel;
  attributes.exclude_hv = 1;
  return static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

bool has_pmu() {
  const int descriptor = open_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false);
  return descriptor >= 0 && close(descriptor) == 0;
}

std::string lack_of_permission(const PerfEvent& event) {
  const int highest = event.is_only_in_kernel ? 1 : 2;
  int level = 0;
  std::ifstream("/proc/sys/kernel/perf_event_paranoid") >> level;
  if (level <= highest)
    return "no permission: a security policy, such as a container's, forbids perf_event_open";
  return fmt::format(
      "no permission: {}kernel.perf_event_paranoid is {}. Set it to {}, or run with CAP_PERFMON",
      event.is_only_in_kernel ? "this happens inside the kernel, and " : "", level, highest);
}

std::string explain(int error, const PerfEvent& event) {
  if (error == EACCES || error == EPERM) return lack_of_permission(event);
  if (error == ENOSYS) return "this kernel has no perf_event_open";
  if (error == EBUSY) return "another program has the CPU's counters to itself";
  if (error == EMFILE)
    return "too many open files: each event takes one for each thread. Raise `ulimit -n`";
  const bool is_unknown =
      error == ENOENT || error == ENODEV || error == EOPNOTSUPP || error == EINVAL;
  if (!is_unknown || event.type == PERF_TYPE_SOFTWARE)
    return "perf_event_open failed: " + std::generic_category().message(error);
  return has_pmu() ? "this CPU does not count it"
                   : "this machine shows no hardware counters (PMU), as is usual in a virtual one";
}

class PerfCounter final : public ThreadCounter {
 public:
  // The kernel's share is left out even for root, so that a count means the same for every user.
  explicit PerfCounter(const PerfEvent& event)
      : descriptor_(open_event(event.type, event.config, event.is_only_in_kernel)) {
    if (descriptor_ < 0) throw Unavailable(explain(errno, event));
  }
  ~PerfCounter() override { close(descriptor_); }

  double read() override {
    struct {
      std::uint64_t count, time_enabled, time_running;
    } reading{};
    // A pinned event that finds no free counter reads as the end of a file.
    if (::read(descriptor_, &reading, sizeof reading) != sizeof reading)
      throw Unavailable("the CPU has no counter left for it. Ask for fewer events at a time");
    if (reading.time_running < reading.time_enabled) {
      throw Unavailable(
          "it was counted for only part of the time. On a CPU with two kinds of core, keep the "
          "process on the fast ones");
    }
    return static_cast<double>(reading.count);
  }

 private:
  int descriptor_;
};

}  // namespace

const std::vector<PerfEvent>& perf_events() {
  static const auto& events = *new std::vector(list_events());  // Workers may outlive `exit`.
  return events;
}

std::optional<PerfEvent> find_perf_event(std::string_view name) {
  if (name.starts_with(kPerfPrefix)) name.remove_prefix(kPerfPrefix.size());
  if (name.ends_with(":u")) name.remove_suffix(2);  // Asks for what is counted anyway.
  if (name.empty()) return std::nullopt;
  for (const PerfEvent& event : perf_events()) {
    if (equal_but_for_case(name, event.name) || equal_but_for_case(name, event.alias)) return event;
  }
  return raw_event(name);
}

std::string hardware_obstacle() {
  if (has_pmu()) return {};
  const int error = errno;
  return explain(error, {"", "", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES});
}

std::unique_ptr<ThreadCounter> count_with_perf(const PerfEvent& event) {
  return std::make_unique<PerfCounter>(event);
}

}  // namespace levada::runtime::counters
