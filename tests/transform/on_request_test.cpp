// The transformations that only a recipe asks for.
#include "transform/on_request/on_request.hpp"

#include "analysis/sample_function.hpp"
#include "transform/passes.hpp"
#include "transform/recipes/player.hpp"
#include "transform/recipes/sites.hpp"

namespace levada::test {
namespace {

constexpr std::string_view kIllegal = "illegal";

class OnRequest : public SampleFunction {
 protected:
  OnRequest() { builder.set_location("sample.py", 1); }

  /// The outline once `transformation` has been applied to the first loop.
  std::string after(const std::string& transformation,
                    std::map<std::string, std::int64_t> parameters = {}) {
    run(transform::find_parallel_loops);
    std::uint32_t next = 1;
    function().body = transform::number_sites(function().body, next);
    const NodePtr before = function().body;

    transform::Player player;
    player.add_region(1, next - 1, {{transformation, 0, true, std::move(parameters), true}});
    std::vector<transform::Remark> remarks;
    for (const auto pass :
         {transform::reshape_nests, transform::unroll_and_jam, transform::unroll_loops}) {
      run([&](const Function& sample, Names& names) {
        return pass(sample, names, {.remarks = &remarks, .advisor = &player});
      });
    }
    const bool is_followed = player.objections(0).empty();
    EXPECT_EQ(remarks.size(), is_followed ? 1 : 0);
    EXPECT_EQ(function().body != before, is_followed);
    return is_followed ? outline() : std::string(kIllegal);
  }

  /// Sets each inner element of `m` from the one that is `up` rows above and `left` columns before.
  void sweep(int up, int left) {
    builder.for_loop(1, n - 1, [&](Expr i) {
      builder.for_loop(1, n - 1, [&](Expr j) { store(m(i, j), read(m(i - up, j - left))); });
    });
  }

  /// `b[j]` becomes a polynomial in `a[j]`, with the first column of `m` as its coefficients.
  void horner() {
    in_order([&](Expr k) {
      const Value term = read(m(k, 0));
      in_order([&](Expr j) { store(b(j), plus(times(read(b(j)), read(a(j))), term)); });
    });
  }
};

TEST_F(OnRequest, InterchangeFindsWhichLoopIsParallelNow) {
  sweep(1, 0);
  EXPECT_EQ(after("interchange"), "map(for())");
}

TEST_F(OnRequest, InterchangeMovesADiagonalDependenceToTheOuterLoop) {
  sweep(1, 1);
  EXPECT_EQ(after("interchange"), "for(map())");
}

TEST_F(OnRequest, InterchangeMayNotReverseADependence) {
  sweep(1, -1);
  EXPECT_EQ(after("interchange"), kIllegal);
}

TEST_F(OnRequest, InterchangeGoesAsDeepAsItIsAsked) {
  const Array cube = parameter({n, n, n});
  builder.for_loop(1, n, [&](Expr k) {
    each([&](Expr i) { each([&](Expr j) { store(cube(k, i, j), read(cube(k - 1, i, j))); }); });
  });
  EXPECT_EQ(after("interchange", {{"depth", 2}}), "map(map(for()))");
}

TEST_F(OnRequest, InterchangeTurnsATriangleOver) {
  each([&](Expr i) { builder.map_loop(0, i + 1, [&](Expr j) { store(m(i, j), real(0)); }); });
  EXPECT_EQ(after("interchange"), "map(map())");
  const Loop& outer = *nodes_of(function().body).front()->as_loop();
  EXPECT_EQ(outer.end, n);
  EXPECT_EQ(nodes_of(outer.body).front()->as_loop()->begin, sym::max(0, outer.index));
}

TEST_F(OnRequest, AValueThatTheInnerLoopOverwritesStaysOutsideIt) {
  each([&](Expr i) {
    const Value pivot = read(m(i, 0));
    each([&](Expr j) { store(m(i, j), times(read(m(i, j)), pivot)); });
  });
  EXPECT_EQ(after("interchange"), kIllegal);
}

TEST_F(OnRequest, ALoopThatCanFailKeepsItsOrder) {
  in_order([&](Expr i) {
    in_order([&](Expr j) {
      check(is_positive(read(a(j))));
      store(m(i, j), real(0));
    });
  });
  EXPECT_EQ(after("interchange"), kIllegal);
}

TEST_F(OnRequest, TilesOfParallelLoopsAreParallel) {
  each([&](Expr i) { each([&](Expr j) { store(m(i, j), read(a(j))); }); });
  EXPECT_EQ(after("tile loops"), "map(map(map(map())))");
}

TEST_F(OnRequest, TilesKeepTheOrderThatADiagonalDependenceNeeds) {
  sweep(1, 1);
  EXPECT_EQ(after("tile loops"), "for(for(for(map())))");
}

TEST_F(OnRequest, ASideOfZeroLeavesThatLoopWhole) {
  horner();
  EXPECT_EQ(after("tile loops", {{"first", 0}}), "map(for(map()))");
}

TEST_F(OnRequest, TilesMayNotReverseADependence) {
  sweep(1, -1);
  EXPECT_EQ(after("tile loops"), kIllegal);
}

TEST_F(OnRequest, DistributionFreesAStatementFromARecurrence) {
  builder.for_loop(1, n, [&](Expr i) {
    store(a(i), times(read(a(i - 1)), real(2)));
    store(b(i), read(a(i)));
  });
  EXPECT_EQ(after("distribute"), "for() map()");
}

TEST_F(OnRequest, DistributionMayNotBreakACycle) {
  builder.for_loop(1, n, [&](Expr i) {
    store(a(i), read(b(i - 1)));
    store(b(i), read(a(i)));
  });
  EXPECT_EQ(after("distribute"), kIllegal);
}

TEST_F(OnRequest, DistributionDoesNotReadAgainWhatHasChanged) {
  each([&](Expr i) {
    const Value old = read(a(i));
    store(a(i), real(0));
    store(b(i), old);
  });
  EXPECT_EQ(after("distribute"), kIllegal);
}

TEST_F(OnRequest, JammedSumsShareOneLoop) {
  each([&](Expr i) {
    const Memlet sum = variable(real(0));
    in_order([&](Expr j) { store(sum, plus(read(sum), read(m(i, j)))); });
    store(b(i), read(sum));
  });
  EXPECT_EQ(after("unroll and jam", {{"factor", 3}}), "map(reduce()) map(reduce())");
  const NodePtr& group = nodes_of(function().body).front()->as_loop()->body;
  EXPECT_TRUE(any_node(group, [](const Node& node) {
    return node.as<Reduce>() && node.as<Reduce>()->accumulators.size() == 3;
  }));
}

TEST_F(OnRequest, JammedRowsOfATriangleEachFinishAlone) {
  each([&](Expr i) { builder.map_loop(0, i, [&](Expr j) { store(m(i, j), read(a(j))); }); });
  EXPECT_EQ(after("unroll and jam", {{"factor", 3}}), "map(map() map() map()) map(map())");
}

TEST_F(OnRequest, JammedUpdatesReachMemoryOnce) {
  horner();
  EXPECT_EQ(after("unroll and jam"), "for(map()) for(map())");
  int stores = 0;
  for_each_node(nodes_of(function().body).front(), [&](const NodePtr& node) {
    stores += node->as<Store>() && node->as<Store>()->target.container == b.container ? 1 : 0;
  });
  EXPECT_EQ(stores, 1);
}

TEST_F(OnRequest, JammingMayNotReverseADependence) {
  sweep(1, -1);
  EXPECT_EQ(after("unroll and jam"), kIllegal);
}

TEST_F(OnRequest, JammingMayNotLinkTheIterationsOfAMap) {
  sweep(1, 1);
  EXPECT_EQ(after("unroll and jam"), kIllegal);
}

TEST_F(OnRequest, JammingMayNotReadAheadOfAnEarlierIteration) {
  in_order([&](Expr k) {
    const Value term = read(b(k));
    each([&](Expr j) { store(b(j), plus(read(b(j)), term)); });
  });
  EXPECT_EQ(after("unroll and jam"), kIllegal);
}

TEST_F(OnRequest, UnrollingCopiesChecks) {
  in_order([&](Expr i) {
    check(is_positive(read(a(i))));
    store(b(i), real(0));
  });
  EXPECT_EQ(after("unroll", {{"factor", 2}}), "for(check check) for(check)");
}

}  // namespace
}  // namespace levada::test
