#include "runtime/threads.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <limits>
#include <thread>
#include <utility>
#include <vector>

#include "openmp_threads.hpp"
#include "runtime/host.hpp"
#include "runtime/stack.hpp"
#include "runtime/stalls.hpp"

namespace levada::runtime {
namespace {

using testing::ElementsAre;
using Range = std::pair<long, long>;
using Body = std::function<int(Range range, long chunk, levada_cell* failure)>;

int run(Range range, long chunks, Body body, levada_cell* failure = nullptr,
        const levada_runtime* table = nullptr) {
  const auto call = [](const levada_runtime*, void* captured, long begin, long end, long chunk,
                       levada_cell* values) {
    return (*static_cast<Body*>(captured))({begin, end}, chunk, values);
  };
  return parallel_for(table, call, &body, range.first, range.second, chunks, failure);
}

std::vector<Range> pieces(Range range, long chunks) {
  constexpr Range kUnseen{1, -1};
  std::vector<Range> seen(16, kUnseen);
  run(range, chunks, [&](Range piece, long chunk, levada_cell*) {
    seen.at(chunk) = piece;
    return 0;
  });
  std::erase(seen, kUnseen);
  return seen;
}

TEST(ParallelFor, CutsTheSameChunksOnAnyNumberOfThreads) {
  constexpr long kLow = std::numeric_limits<long>::min();
  constexpr long kHigh = std::numeric_limits<long>::max();
  for (const int threads : {1, 2, 5}) {
    set_openmp_threads(threads);
    EXPECT_THAT(pieces({-3, 7}, 3), ElementsAre(Range{-3, 1}, Range{1, 4}, Range{4, 7}));
    EXPECT_THAT(pieces({0, 2}, 3), ElementsAre(Range{0, 1}, Range{1, 2}, Range{2, 2}));
    EXPECT_THAT(pieces({kLow, kHigh}, 2), ElementsAre(Range{kLow, 0}, Range{0, kHigh}));
    EXPECT_THAT(pieces({5, 2}, 0), ElementsAre());
    EXPECT_EQ(std::ssize(pieces({0, 100}, 0)), threads);
  }
}

TEST(ParallelFor, GivesEachThreadItsOwnPiece) {
  set_openmp_threads(3);
  EXPECT_EQ(run({0, 100}, 0,
                [](Range, long chunk, levada_cell*) {
                  return openmp()->team_size() == 3 && openmp()->thread_number() == chunk ? 0 : -2;
                }),
            0);
}

TEST(ParallelFor, ReportsTheFirstFailureAndRunsAllBeforeIt) {
  set_openmp_threads(4);
  for (int turn = 0; turn < 20; ++turn) {
    std::atomic<int> finished = 0;
    levada_cell failure[LEVADA_MAX_FAILURE_VALUES];
    const auto body = [&](Range range, long chunk, levada_cell* values) -> int {
      if (chunk < 20) return ++finished, 0;
      if (chunk == 20) std::this_thread::yield();
      values[LEVADA_MAX_FAILURE_VALUES - 1].integer = range.first;
      return LEVADA_FIRST_FAILURE - static_cast<int>(chunk);
    };
    EXPECT_EQ(run({0, 640}, 64, body, failure), LEVADA_FIRST_FAILURE - 20);
    EXPECT_EQ(failure[LEVADA_MAX_FAILURE_VALUES - 1].integer, 200);
    EXPECT_EQ(finished, 20);
  }
}

TEST(ParallelFor, RunsAnInnerLoopOnTheSameThread) {
  set_openmp_threads(2);
  run({0, 2}, 0, [](Range, long, levada_cell*) {
    EXPECT_THAT(pieces({0, 9}, 0), ElementsAre(Range{0, 9}));
    return run({0, 9}, 3, [outer = std::this_thread::get_id()](Range, long, levada_cell*) {
      EXPECT_EQ(std::this_thread::get_id(), outer);
      return 0;
    });
  });
}

TEST(ParallelFor, WorksOnBothSidesOfAFork) {
  set_openmp_threads(2);
  ASSERT_EQ(pieces({0, 8}, 0).size(), 2U);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(static_cast<int>(pieces({0, 8}, 0).size()));
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(testing::ExitedWithCode(2)(status));
  EXPECT_EQ(pieces({0, 8}, 0).size(), 2U);
}

int depth_reached() {
  volatile char frame[4096];
  frame[0] = 1;
  return stack_is_low() ? 0 : depth_reached() + frame[0];
}

TEST(ParallelFor, DealsEvenChunksInRunsAndReportsTheFirstFailure) {
  set_openmp_threads(3);
  std::vector<int> threads(7, -1);
  const auto note = [&](Range, long chunk, levada_cell*) {
    threads.at(chunk) = openmp()->thread_number();
    return chunk == 4 ? -2 : chunk == 5 ? -3 : 0;
  };
  EXPECT_EQ(run({0, 100}, -7, note), -2);
  EXPECT_THAT(threads, ElementsAre(0, 0, 0, 1, 1, 2, -1));
}

class HeldTeams : public testing::Test, public Host {
 protected:
  const Blas* blas() override { return nullptr; }
  bool interrupted() override { return openmp()->team_size() > 1; }

  int signalled = 0;
  const levada_runtime table = make_runtime(*this, signalled);
};

TEST_F(HeldTeams, RunEachChunkOnceHoweverLongAnybodyWaits) {
  set_openmp_threads(3);
  const auto nap_if = [](bool is_time) {
    if (is_time) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  std::vector<int> visits(6);
  for (int step = 1; step <= 200; ++step) {
    nap_if(step % 31 == 0);
    const int status = step % 7 == 0 ? -2 : 0;
    const auto visit = [&](Range, long chunk, levada_cell*) {
      nap_if(step % 17 == chunk);
      ++visits[chunk];
      return chunk == 5 ? status : 0;
    };
    ASSERT_EQ(run({0, 60}, step % 2 == 0 ? 6 : -6, visit, nullptr, &table), status);
    ASSERT_THAT(visits, testing::Each(step));
  }
}

TEST_F(HeldTeams, LeaveTheRegionBeforeTheHostRuns) {
  set_openmp_threads(2);
  const auto nothing = [](Range, long, levada_cell*) { return 0; };
  while (team.region == nullptr) run({0, 2}, 0, nothing, nullptr, &table);
  EXPECT_NE(*table.holds_team, 0);
  EXPECT_FALSE(table.interrupted(&table));
  EXPECT_EQ(*table.holds_team, 0);
}

TEST_F(HeldTeams, IgnoreTheCountForNestedRegions) {
  set_openmp_threads(2);
  std::atomic<int> chunks;
  const auto count = [&](Range, long, levada_cell*) { return ++chunks, 0; };
  for (int tries = 0; openmp()->team_size() == 1; ++tries) {
    if (tries == 200) GTEST_SKIP() << "the machine is too busy for a team to stay together";
    run({0, 2}, 0, count, nullptr, &table);
  }
  set_openmp_threads(1);  // As OMP_NUM_THREADS=2,1 has it within the region.
  chunks = 0;
  run({0, 2}, 0, count, nullptr, &table);
  EXPECT_EQ(chunks, 2);
}

TEST(Stalls, AreNeitherShortNorUnevenWork) {
  EXPECT_TRUE(Stalls::is_stall(4000, 50));
  EXPECT_FALSE(Stalls::is_stall(900, 50));
  EXPECT_FALSE(Stalls::is_stall(50'000, 45'000));
}

TEST(Stalls, BringARestOnlyWhenTheyRecur) {
  Stalls stalls;
  stalls.note(10'000, 4000);
  EXPECT_FALSE(stalls.is_resting(10'000));
  stalls.note(900'000, 4000);
  EXPECT_FALSE(stalls.is_resting(900'000));
  stalls.note(910'000, 4000);
  EXPECT_TRUE(stalls.is_resting(910'000 + rest_after(4000) - 1));
  EXPECT_FALSE(stalls.is_resting(910'000 + rest_after(4000)));
  stalls.note(980'000, 5'000'000);  // The first loop after the rest.
  EXPECT_TRUE(stalls.is_resting(980'000));
  EXPECT_FALSE(stalls.is_resting(980'000 + kLongestRest));
}

/// Its teams are slow to end, as where a worker has no processor.
class StalledTeams : public testing::Test {
 protected:
  StalledTeams() {
    set_openmp_threads(2);
    real_parallel = library.parallel;
    library.parallel = [](void (*body)(void*), void* data, unsigned threads, unsigned flags) {
      ++regions;
      real_parallel(body, data, threads, flags);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    };
    for (const char* name : {"OMP_DYNAMIC", "OMP_WAIT_POLICY", "GOMP_SPINCOUNT"}) unsetenv(name);
  }
  ~StalledTeams() override {
    library.parallel = real_parallel;
    setenv("OMP_DYNAMIC", "false", 1);
  }

  /// On a thread of its own, whose rest ends with it.
  static void apart(const std::function<void()>& test) {
    std::jthread([&] {
      set_openmp_threads(2);
      regions = 0;
      test();
    });
  }

  static void run_short_loops(int count) {
    while (count-- > 0) ASSERT_THAT(pieces({0, 4}, 2), ElementsAre(Range{0, 2}, Range{2, 4}));
  }

  OpenMp& library = const_cast<OpenMp&>(*openmp());
  static inline decltype(OpenMp::parallel) real_parallel;
  static inline int regions;
};

TEST_F(StalledTeams, LeaveShortLoopsToTheCallerUnlessTheUserDecides) {
  apart([] { run_short_loops(100); });
  EXPECT_LT(regions, 20);
  setenv("OMP_DYNAMIC", "FALSE", 1);
  apart([] { run_short_loops(5); });
  EXPECT_EQ(regions, 5);
}

TEST_F(StalledTeams, StillTakeTheRestOfALongLoop) {
  apart([] {
    run_short_loops(3);
    regions = 0;
    std::vector<int> visits(400);
    const auto visit = [&](Range, long chunk, levada_cell*) {
      const long start = microseconds(CLOCK_THREAD_CPUTIME_ID);
      while (chunk == 0 && microseconds(CLOCK_THREAD_CPUTIME_ID) - start < 5000) continue;
      EXPECT_TRUE(is_in_parallel_loop());
      ++visits[chunk];
      return 0;
    };
    EXPECT_EQ(run({0, 400}, -400, visit), 0);
    EXPECT_THAT(visits, testing::Each(1));
    EXPECT_EQ(regions, 1);
    EXPECT_EQ(
        run({0, 8}, 8, [](Range, long chunk, levada_cell*) { return chunk < 3 ? 0 : -chunk; }), -3);
  });
}

TEST(Stack, IsLowBeforeItOverflows) {
  EXPECT_GT(depth_reached(), 100);
  std::jthread([] { EXPECT_GT(depth_reached(), 100); });
}

}  // namespace
}  // namespace levada::runtime
