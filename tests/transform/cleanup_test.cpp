// Simplification and the removal of dead code.
#include "analysis/sample_function.hpp"
#include "transform/passes.hpp"

namespace levada::test {
namespace {

class Simplifying : public SampleFunction {
 protected:
  std::string simplified() {
    run(transform::simplify);
    return outline();
  }
  void inside(const Builder::Opened& opened, const std::function<void(NodeId)>& body) {
    const Draft outside = builder.current();
    builder.resume(opened.body);
    body(opened.id);
    builder.resume(outside);
  }
  /// The builder would drop what it can prove, so this goes around it.
  void raw_check(const Value& condition) { builder.emit(Check{condition, kFailure}); }
  Value unknown() { return is_positive(read(a(0))); }
};

TEST_F(Simplifying, AGuardedRaiseIsACheck) {
  builder.if_else(less(n, 20), [&] { builder.fail(kFailure); });
  raw_check(less(10, n));
  EXPECT_EQ(simplified(), "check");
}

TEST_F(Simplifying, NothingFollowsACertainFailure) {
  raw_check(less(n, 0));
  store(a(0), real(1));
  EXPECT_EQ(simplified(), "raise");
  EXPECT_EQ(count<Store>(), 0);
}

TEST_F(Simplifying, WhatALoopImpliesEndsWithIt) {
  builder.for_loop(20, n, [&](Expr i) {
    raw_check(less(15, n));
    store(a(i), real(1));
  });
  raw_check(less(15, n));
  EXPECT_EQ(simplified(), "for() check");
}

TEST_F(Simplifying, ACheckThatABreakSkipsProvesNothingAfterwards) {
  inside(builder.open_label(), [&](NodeId label) {
    builder.if_else(unknown(), [&] { builder.emit(Break{label}); });
    raw_check(less(15, n));
  });
  raw_check(less(15, n));
  EXPECT_EQ(simplified(), "if(break) check check");
}

TEST_F(Simplifying, AJumpToTheNextPlaceGoes) {
  inside(builder.open_for(0, n), [&](NodeId loop) {
    builder.if_else(unknown(), [&] {
      store(a(0), real(1));
      builder.emit(Continue{loop});
    });
  });
  inside(builder.open_for(0, n),
         [&](NodeId loop) { builder.if_else(unknown(), [&] { builder.emit(Break{loop}); }); });
  EXPECT_EQ(simplified(), "for(if()) for(if(break))");
}

TEST_F(Simplifying, ASingleIterationNeedsNoLoopUnlessItBreaks) {
  inside(builder.open_for(n - 1, n), [&](NodeId) { store(a(0), real(1)); });
  inside(builder.open_for(n - 1, n), [&](NodeId loop) {
    builder.if_else(unknown(), [&] { builder.emit(Break{loop}); });
    store(a(0), real(2));
  });
  EXPECT_EQ(simplified(), "for(if(break))");
  EXPECT_EQ(count<Store>(), 2);
}

TEST_F(Simplifying, AReductionThatUpdatesNothingIsAMap) {
  const Memlet total = variable(real(0));
  builder.reduce_loop(0, n, {{total.container, Op::Add}}, [&](Expr i) { store(a(i), real(1)); });
  EXPECT_EQ(simplified(), "map()");
}

class DeadCode : public SampleFunction {
 protected:
  int stores_left() {
    run(transform::remove_dead_code);
    return count<Store>();
  }
};

TEST_F(DeadCode, AVariableThatFeedsOnlyItselfGoes) {
  const Memlet counter = variable(real(0));
  in_order([&](Expr i) { store(counter, plus(read(counter), read(a(i)))); });
  computed([&](Expr i) { return load(a(i)); });
  run(transform::remove_dead_code);
  EXPECT_EQ(text(), "return form 0 ()\n");
}

TEST_F(DeadCode, WhatACheckReadsStays) {
  const Array t = computed([&](Expr i) { return load(a(i)); });
  check(is_positive(read(t(0))));
  EXPECT_EQ(stores_left(), 1);
}

TEST_F(DeadCode, AWriteCountsUnderEveryName) {
  const Array t = temporary({n});
  store(open(reference_to(t))(0), real(1));
  store(Array(builder.alias(DType::Float64, dense_layout({n}), a(0)))(0), real(2));
  finish({load(t(0))});
  EXPECT_EQ(stores_left(), 2);
}

TEST_F(DeadCode, AWriteToAnArrayInTheCallersListStays) {
  const Array list = open(reference_to(parameter({1}, DType::UInt8)), DType::Reference);
  store(open(list(0))(0), real(1));
  EXPECT_EQ(stores_left(), 1);
}

TEST_F(DeadCode, AnUnusedAccumulatorLeavesAMap) {
  const Memlet total = variable(real(0));
  builder.reduce_loop(0, n, {{total.container, Op::Add}}, [&](Expr i) {
    builder.store(total, load(a(i)), Op::Add);
    store(b(i), real(1));
  });
  EXPECT_EQ(stores_left(), 1);
  EXPECT_EQ(outline(), "map()");
}

}  // namespace
}  // namespace levada::test
