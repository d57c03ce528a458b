#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "symbolic/polynomial.hpp"
#include "symbolic/samples.hpp"

namespace levada::sym {
namespace {

const Expr x = nth(0), y = nth(1);

/// Has a node of each kind that no other `k` has, one inside the other.
Expr novel(int k) {
  const Expr inner = min(x + (1000 + k), Expr(nth(1000 + k)) * y);
  return 3 * mod(inner, 1000 + k) * x + k;
}

/// Makes and drops enough for several sweeps.
void churn(int first) {
  for (int k = first; k < first + static_cast<int>(kLeastSweptNodes); ++k) {
    const Expr expr = novel(k);
    static_cast<void>(expr.terms());
  }
}

TEST(Interning, WhatNothingHoldsIsFreed) {
  const std::size_t bound = 2 * std::max(interned_nodes(), kLeastSweptNodes);
  for (int round = 0; round < 10; ++round) {
    churn(round * 10'000);
    ASSERT_LE(interned_nodes(), bound);
  }
}

TEST(Interning, TheTableShrinksOnceALargeProgramIsDropped) {
  std::vector<Expr> held;
  while (held.size() < 2 * kLeastSweptNodes) held.push_back(novel(static_cast<int>(held.size())));
  const std::size_t full = interned_nodes();
  ASSERT_GT(full, 4 * kLeastSweptNodes);
  held.clear();
  for (std::size_t k = 0; k < 2 * full; ++k) static_cast<void>(x + static_cast<std::int64_t>(k));
  EXPECT_LE(interned_nodes(), kLeastSweptNodes);
}

TEST(Interning, WhatIsHeldOutlivesSweeps) {
  Expr held = novel(1);
  held = novel(7);
  const std::string text = to_string(held);
  const std::span<const Term> terms = held.terms();
  const Atom atom = terms[0].factors.back();
  churn(100);
  EXPECT_EQ(to_string(held), text);
  EXPECT_EQ(held, novel(7));
  EXPECT_EQ(to_expr(terms[0]) + 7, held);
  held = 0;
  churn(100);
  EXPECT_EQ(3 * to_expr(atom) * x + 7, novel(7));
}

TEST(Interning, HashAndOrderDoNotDependOnWhatCameBefore) {
  const std::size_t hash = novel(5).hash();
  const std::string text = to_string(novel(5) + novel(6));
  churn(100);
  const Expr later = novel(6);
  EXPECT_EQ(to_string(later + novel(5)), text);
  EXPECT_EQ(novel(5).hash(), hash);
}

TEST(Interning, ThreadsAgreeOnNodesWhileOthersAreFreed) {
  std::array<std::vector<Expr>, 3> built;
  {
    std::vector<std::jthread> threads;
    for (std::vector<Expr>& list : built) {
      threads.emplace_back([&list] {
        Sampler sampler(99);
        for (int count = 0; count < 1000; ++count) {
          list.push_back(sampler.expr(3));
          for (int k = 0; k < 10; ++k) static_cast<void>(novel(10 * count + k));
        }
      });
    }
  }
  EXPECT_EQ(built[0], built[1]);
  EXPECT_EQ(built[0], built[2]);
}

TEST(Interning, AForkedChildCanInternAndSweep) {
  const std::jthread busy([](const std::stop_token& stop) {
    for (int count = 0; !stop.stop_requested(); ++count) static_cast<void>(novel(count % 10'000));
  });
  const Expr held = novel(12345);
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      churn(0);
      _exit(held == novel(12345) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace levada::sym
