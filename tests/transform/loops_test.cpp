// The passes that change how loops run.
#include "analysis/sample_function.hpp"
#include "transform/passes.hpp"

namespace levada::test {
namespace {

class Parallel : public SampleFunction {
 protected:
  std::string found() {
    run(transform::find_parallel_loops);
    return outline();
  }
  /// A loop that replaces a new variable by `next(variable, element)`.
  void fold(const std::function<Value(const Value&, const Value&)>& next) {
    const Memlet state = variable(real(1));
    in_order([&](Expr i) { store(state, builder.let(next(read(state), read(a(i))))); });
  }
};

TEST_F(Parallel, ARecurrenceStaysInOrder) {
  builder.for_loop(1, n,
                   [&](Expr i) { in_order([&](Expr j) { store(m(i, j), read(m(i - 1, j))); }); });
  EXPECT_EQ(found(), "for(map())");
}

TEST_F(Parallel, SumsAndExtremesAreReductions) {
  fold(plus);
  fold(minus);
  fold([](const Value& s, const Value& x) { return apply(Op::Maximum, {x, s}); });
  EXPECT_EQ(found(), "reduce() reduce() reduce()");
}

TEST_F(Parallel, OtherUpdatesKeepTheirOrder) {
  fold(times);
  fold([](const Value& s, const Value& x) { return minus(x, s); });
  fold([](const Value& s, const Value& x) { return plus(plus(s, x), s); });
  fold([](const Value& s, const Value& x) { return apply(Op::Maximum, {plus(s, x), x}); });
  EXPECT_EQ(found(), "for() for() for() for()");
}

TEST_F(Parallel, KahansSumSurvives) {
  const Memlet sum = variable(real(0));
  const Memlet lost = variable(real(0));
  in_order([&](Expr i) {
    const Value before = read(sum);
    const Value term = builder.let(minus(read(a(i)), read(lost)));
    const Value after = builder.let(plus(before, term));
    store(lost, minus(builder.let(minus(after, before)), term));
    store(sum, after);
  });
  EXPECT_EQ(found(), "for()");
}

TEST_F(Parallel, UpdatesMayBeConditionalAndNested) {
  const Memlet sum = variable(real(0));
  in_order([&](Expr i) {
    in_order([&](Expr j) {
      const Value x = read(m(i, j));
      builder.if_else(is_positive(x), [&] { store(sum, plus(read(sum), x)); });
    });
  });
  EXPECT_EQ(found(), "reduce(reduce(if()))");
}

TEST_F(Parallel, AValueReadBeforeAnUpdateIsStale) {
  const Memlet sum = variable(real(0));
  in_order([&](Expr i) {
    const Value x = read(a(i));
    const Value stale = read(sum);
    builder.if_else(is_positive(x), [&] { store(sum, plus(stale, x)); });
    store(sum, plus(stale, real(1)));
  });
  in_order([&](Expr i) {
    const Value stale = read(sum);
    in_order([&](Expr j) { store(sum, plus(stale, read(m(i, j)))); });
  });
  in_order([&](Expr i) {
    store(sum, plus(read(sum), read(a(i))));
    store(b(i), read(sum));
  });
  EXPECT_EQ(found(), "for(if()) for(for()) for()");
}

TEST_F(Parallel, ALoopThatMayFailKeepsTheOrderOfVisibleWrites) {
  for (const Array& target : {b, temporary({n})}) {
    in_order([&](Expr i) {
      check(is_positive(read(a(i))));
      store(target(i), real(1));
    });
  }
  EXPECT_EQ(found(), "for(check) map(check)");
}

TEST_F(Parallel, AnElementIsSummedInARegister) {
  in_order([&](Expr i) {
    builder.for_loop(0, i, [&](Expr j) { store(b(i), plus(read(b(i)), read(m(i, j)))); });
  });
  EXPECT_EQ(found(), "map(if(reduce()))");
}

TEST_F(Parallel, AnElementStaysInMemoryWhereOthersMaySeeIt) {
  in_order([&](Expr i) { store(a(3), plus(read(a(3)), read(a(i)))); });
  in_order([&](Expr i) {
    check(is_positive(read(a(i))));
    store(b(0), plus(read(b(0)), real(1)));
  });
  EXPECT_EQ(found(), "for() for(check)");
  EXPECT_EQ(count(Placement::Register), 0);
}

using Hoisting = SampleFunction;

TEST_F(Hoisting, OneTestChoosesAVersionWithoutChecks) {
  const Expr trips = builder.index_parameter("trips", {}, std::nullopt);
  builder.for_loop(0, trips, [&](Expr i) {
    check(less(i + 1, n));
    store(a(i + 1), real(1));
  });
  run(transform::hoist_checks);
  EXPECT_EQ(outline(), "if(for() else for(check))");
}

TEST_F(Hoisting, ACheckOnDataStays) {
  const Array places = parameter({n}, DType::Int64);
  in_order([&](Expr i) { check(less(builder.let_index(load(places(i))), n)); });
  run(transform::hoist_checks);
  EXPECT_EQ(outline(), "for(check)");
}

TEST_F(Hoisting, TheTestHasNoProductThatFitsOnlyInsideTheLoop) {
  const Expr wide = builder.index_parameter("wide", {0, 1LL << 60}, std::nullopt);
  in_order([&](Expr) { builder.if_else(less(wide, 1000), [&] { check(less(wide * wide, n)); }); });
  run(transform::hoist_checks);
  EXPECT_EQ(outline(), "for(if(check))");
}

class Moving : public SampleFunction {
 protected:
  std::string moved() {
    run([](const Function& sample, Names& names) {
      return transform::move_maps_outwards(sample, names, 4);
    });
    return outline();
  }
};

TEST_F(Moving, IndependentColumnsGoOutsideInStrips) {
  builder.for_loop(1, n, [&](Expr i) { each([&](Expr j) { store(m(i, j), load(m(i - 1, j))); }); });
  EXPECT_EQ(moved(), "map(for(map()))");
}

TEST_F(Moving, ColumnsThatMeetStayInside) {
  builder.for_loop(1, n, [&](Expr i) {
    builder.map_loop(1, n, [&](Expr j) { store(m(i, j), load(m(i - 1, j - 1))); });
  });
  builder.for_loop(1, n, [&](Expr i) {
    const Value pivot = read(m(i - 1, 0));
    each([&](Expr j) { store(m(i, j), pivot); });
  });
  in_order([&](Expr i) { builder.map_loop(0, i, [&](Expr j) { store(a(j), load(m(i, j))); }); });
  EXPECT_EQ(moved(), "for(map()) for(map()) for(map())");
}

using Unrolling = SampleFunction;

TEST_F(Unrolling, EachCopyGetsItsOwnDefinitions) {
  builder.for_loop(1, 3, [&](Expr i) { store(a(i), read(a(i - 1))); });
  builder.for_loop(0, 8, [&](Expr i) { store(b(i), real(0)); });
  run(transform::unroll_short_loops);
  EXPECT_EQ(outline(), "for()");
  EXPECT_THAT(text(), testing::StartsWith("let s7: float64 = c1[0]\nc1[1] = s7\n"
                                          "let s8: float64 = c1[1]\nc1[2] = s8\n"));
}

}  // namespace
}  // namespace levada::test
