#include "runtime/counters/host_counters.hpp"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <fstream>
#include <thread>

#include "runtime/host.hpp"
#include "runtime/openmp.hpp"
#include "runtime/openmp_threads.hpp"
#include "runtime/threads.hpp"

namespace levada::runtime::counters {
namespace {

using testing::ExitedWithCode;
using testing::HasSubstr;

constexpr long kPages = 3000;
/// What starting or joining threads may add: their stacks, and their counters' own memory.
constexpr long kStartFaults = 200;

struct ThreadLimit {
  explicit ThreadLimit(int count) { set_openmp_threads(count); }
  ~ThreadLimit() { set_openmp_threads(former); }
  int former = thread_count();
};

struct QuietHost final : Host {
  const Blas* blas() override { return nullptr; }
  bool interrupted() override { return false; }
};

class FreshPages {
 public:
  FreshPages() { madvise(start_, kPages * page_, MADV_NOHUGEPAGE); }
  FreshPages(const FreshPages&) = delete;
  FreshPages& operator=(const FreshPages&) = delete;
  ~FreshPages() { munmap(start_, kPages * page_); }

  // A sanitizer's shadow memory would fault too.
  __attribute__((no_sanitize("address"))) static int touch_some(const levada_runtime* /*runtime*/,
                                                                void* self, long begin, long end,
                                                                long /*chunk*/,
                                                                levada_cell* /*failure*/) {
    const auto& pages = *static_cast<FreshPages*>(self);
    for (long i = begin; i < end; ++i) pages.start_[i * pages.page_] = 1;
    return 0;
  }
  void touch(const levada_runtime* runtime = nullptr) {
    parallel_for(runtime, touch_some, this, 0, kPages, 0, nullptr);
  }

 private:
  long page_ = sysconf(_SC_PAGESIZE);
  char* start_ = static_cast<char*>(
      mmap(nullptr, kPages* page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

double total_of(HostCounters& counters) {
  double total = 0;
  counters.read({&total, 1});
  return total;
}

double faults_of_touching(HostCounters& counters) {
  FreshPages pages;
  const double before = total_of(counters);
  pages.touch();
  return total_of(counters) - before;
}

/// The first tries also fault on code and stacks.
double settled_faults(HostCounters& counters) {
  double least = faults_of_touching(counters);
  for (int i = 0; i < 4; ++i) least = std::min(least, faults_of_touching(counters));
  return least;
}

auto about_the_pages() {
  return testing::AllOf(testing::Ge(kPages), testing::Le(kPages + kStartFaults));
}

class PageFaults : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!counters_.obstacles()[0].empty()) GTEST_SKIP() << counters_.obstacles()[0];
  }

  const ThreadLimit limit_{3};
  const std::array<Event, 1> events_ = {event_named(GetParam())};
  HostCounters counters_{events_};
};

// The second goes through PAPI.
INSTANTIATE_TEST_SUITE_P(HostCounters, PageFaults,
                         testing::Values("page-faults", "perf::PERF_COUNT_SW_PAGE_FAULTS"));

TEST_P(PageFaults, MatchTheFreshPagesOfAllThreads) { EXPECT_EQ(settled_faults(counters_), kPages); }

TEST_P(PageFaults, CoverATeamThatIsHeld) {
  QuietHost host;
  const int signalled = 0;
  const levada_runtime runtime = make_runtime(host, signalled);
  rest_workers();
  host.team.loops = 2;  // So that these workers join by way of the held region alone.
  FreshPages pages;
  const double before = total_of(counters_);
  pages.touch(&runtime);
  EXPECT_THAT(total_of(counters_) - before, about_the_pages());
}

TEST_P(PageFaults, AreKeptWhenWorkersEndAndOthersStart) {
  settled_faults(counters_);
  for (int round = 0; round < 3; ++round) {
    FreshPages first;
    FreshPages second;
    const double before = total_of(counters_);
    first.touch();
    rest_workers();
    second.touch();
    EXPECT_THAT(total_of(counters_) - before - kPages, about_the_pages());
  }
}

TEST_P(PageFaults, LeaveOutOtherThreads) {
  const double before = total_of(counters_);
  std::thread([] { FreshPages().touch(); }).join();
  EXPECT_LT(total_of(counters_) - before, kStartFaults);
}

TEST_P(PageFaults, MayBeCountedTwiceAtOnce) {
  settled_faults(counters_);
  {
    HostCounters inner(events_);
    EXPECT_EQ(settled_faults(inner), kPages);
  }
  EXPECT_EQ(settled_faults(counters_), kPages);
}

TEST_P(PageFaults, InAForkedChildAreItsOwnOrUnavailable) {
  settled_faults(counters_);
  const bool must_count = events_[0].name == "page-faults";
  const auto is_right = [&] {
    const bool is_exact = settled_faults(counters_) == kPages;
    return counters_.obstacles()[0].empty() ? is_exact : !must_count;
  };
  EXPECT_EXIT(_exit(is_right() ? 0 : 1), ExitedWithCode(0), "");
  EXPECT_EQ(settled_faults(counters_), kPages);
}

TEST(HostCounters, AWorkerThatCannotCountMakesTheEventUnavailable) {
  const ThreadLimit limit(3);
  const std::array events = {event_named("page-faults")};
  HostCounters counters(events);
  if (!counters.obstacles()[0].empty()) GTEST_SKIP() << counters.obstacles()[0];
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const rlimit none{0, files.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const double faults = faults_of_touching(counters);
  setrlimit(RLIMIT_NOFILE, &files);
  EXPECT_TRUE(std::isnan(faults));
  EXPECT_THAT(counters.obstacles()[0], HasSubstr("too many open files"));
}

TEST(HostCounters, WithoutPermissionContextSwitchesAreUnavailableNotZero) {
  int level = 0;
  std::ifstream("/proc/sys/kernel/perf_event_paranoid") >> level;
  const std::array events = {event_named("page-faults"), event_named("context-switches")};
  if (level != 2 || !HostCounters(events).obstacles()[0].empty())
    GTEST_SKIP() << "it needs perf_event_open, with perf_event_paranoid at 2";
  const auto tell_as_plain_user = [&] {
    constexpr uid_t kNobody = 65534;
    if (geteuid() == 0 && setuid(kNobody) != 0) _exit(1);
    const HostCounters counters(events);
    fputs(counters.obstacles()[1].c_str(), stderr);
    _exit(counters.obstacles()[0].empty() ? 0 : 1);
  };
  EXPECT_EXIT(tell_as_plain_user(), ExitedWithCode(0), "perf_event_paranoid is 2. Set it to 1");
}

}  // namespace
}  // namespace levada::runtime::counters
