// The passes that remove or shrink temporary arrays.
#include "analysis/sample_function.hpp"
#include "transform/editing.hpp"
#include "transform/passes.hpp"

namespace levada::test {
namespace {

class Inlining : public SampleFunction {
 protected:
  Array doubled(const Array& source) {
    return computed([&](Expr i) { return times(load(source(i)), real(2)); });
  }
  void copy(const Array& to, const Array& from) {
    each([&](Expr i) { store(to(i), load(from(i))); });
  }
  int temporaries_left() {
    run(transform::inline_producers);
    return count(Placement::Heap);
  }
};

TEST_F(Inlining, AChainBecomesOneMap) {
  copy(b, doubled(doubled(a)));
  EXPECT_EQ(temporaries_left(), 0);
  EXPECT_EQ(outline(), "map()");
}

TEST_F(Inlining, AnElementMayBeUpdatedInPlace) {
  copy(a, doubled(a));
  EXPECT_EQ(temporaries_left(), 0);
}

TEST_F(Inlining, AShiftedUpdateKeepsItsTemporary) {
  const Array t = doubled(a);
  builder.map_loop(1, n, [&](Expr i) { store(a(i), plus(load(t(i)), load(t(i - 1)))); });
  EXPECT_EQ(temporaries_left(), 1);
}

TEST_F(Inlining, OverlappingArgumentsKeepTheTemporary) {
  builder.may_overlap(a.container, b.container);
  copy(b, doubled(a));
  EXPECT_EQ(temporaries_left(), 1);
}

TEST_F(Inlining, AnUpdateInPlaceMustBeTheLastReader) {
  const Array t = doubled(a);
  copy(a, t);
  copy(b, t);
  EXPECT_EQ(temporaries_left(), 1);
}

TEST_F(Inlining, AWriteInBetweenMattersOnlyIfItMeetsAnInput) {
  const Array t = computed([&](Expr i) { return load(m(0, i)); });
  const Array u = computed([&](Expr i) { return load(m(1, i)); });
  builder.if_else(is_positive(read(a(0))), [&] { store(m(1, 3), real(0)); });
  copy(a, t);
  copy(b, u);
  EXPECT_EQ(temporaries_left(), 1);
}

TEST_F(Inlining, AWriteInBetweenMayGoThroughAnOverlappingArgument) {
  builder.may_overlap(a.container, m.container);
  const Array t = doubled(a);
  store(m(0, 0), real(0));
  copy(b, t);
  EXPECT_EQ(temporaries_left(), 1);
}

TEST_F(Inlining, AVariableIsAnInputToo) {
  const Memlet scale = variable(real(2));
  const Array t = computed([&](Expr i) { return times(load(a(i)), load(scale)); });
  store(scale, real(3));
  copy(b, t);
  EXPECT_EQ(temporaries_left(), 1);
}

TEST_F(Inlining, AReaderInALoopMayNotWriteTheInput) {
  const Array t = doubled(a);
  builder.for_loop(1, n, [&](Expr i) { store(a(i), load(t(i - 1))); });
  EXPECT_EQ(temporaries_left(), 1);
}

TEST_F(Inlining, ACalleeMayWriteTheInputThroughAList) {
  const Array list = temporary({1}, DType::Reference);
  point(list(0), a);
  const Array t = doubled(a);
  call(list(0));
  copy(b, t);
  EXPECT_EQ(temporaries_left(), 2);
}

TEST_F(Inlining, APartlyWrittenArrayStays) {
  const Array t = temporary({n});
  builder.map_loop(1, n, [&](Expr i) { store(t(i), load(a(i))); });
  copy(b, t);
  EXPECT_EQ(temporaries_left(), 1);
}

TEST_F(Inlining, TheProducersDefinitionsGoBeforeAScalarReader) {
  const Array first = doubled(a);
  const Array second = computed([&](Expr i) { return times(read(first(i)), load(b(i))); });
  builder.if_else(is_positive(load(second(2))), [&] { store(m(0, 0), load(second(3))); });
  EXPECT_EQ(temporaries_left(), 0);
  EXPECT_EQ(outline(), "if()");
}

TEST_F(Inlining, AFunctionThatMayRoundEitherWayIsComputedOnce) {
  const Array t = computed([&](Expr i) { return apply(Op::Exp, {load(a(i))}); });
  copy(b, t);
  store(m(0, 0), load(t(0)));
  EXPECT_EQ(temporaries_left(), 1);
}

class Fusion : public SampleFunction {
 protected:
  std::string fused() {
    run(transform::fuse_loops);
    return outline();
  }
  void fill(const Array& vector) {
    each([&](Expr i) { store(vector(i), real(1)); });
  }
  void copy_to_b(const Array& vector) {
    each([&](Expr i) { store(b(i), load(vector(i))); });
  }
  void sum_into(const Memlet& total) {
    builder.reduce_loop(0, n, {{total.container, Op::Add}},
                        [&](Expr i) { builder.store(total, load(a(i)), Op::Add); });
  }
};

TEST_F(Fusion, ATemporaryShrinksToARegister) {
  copy_to_b(computed([&](Expr i) { return load(a(i)); }));
  EXPECT_EQ(fused(), "map()");
  EXPECT_EQ(count(Placement::Heap), 0);
}

TEST_F(Fusion, ATemporaryThatIsReadAcrossShrinksToARow) {
  const Array t = temporary({n, n});
  each([&](Expr i) { each([&](Expr j) { store(t(i, j), load(m(i, j))); }); });
  each([&](Expr i) { each([&](Expr j) { store(m(i, j), load(t(i, n - 1 - j))); }); });
  EXPECT_EQ(fused(), "map(map() map())");
  EXPECT_EQ(transform::layouts_of(function()).at(t.container), dense_layout({n}));
}

TEST_F(Fusion, ATemporaryThatCarriesValuesKeepsItsSize) {
  const Array t = temporary({n});
  builder.for_loop(1, n, [&](Expr i) {
    store(t(i), load(a(i)));
    builder.if_else(less(1, i), [&] { store(b(i), load(t(i - 1))); });
  });
  fused();
  EXPECT_EQ(count(Placement::Heap), 1);
}

TEST_F(Fusion, AReadOfAnotherIterationPreventsIt) {
  fill(a);
  each([&](Expr i) { store(b(i), load(a(n - 1 - i))); });
  EXPECT_EQ(fused(), "map() map()");
}

TEST_F(Fusion, ASumIsNotReadBeforeItIsComplete) {
  const Memlet total = variable(real(0));
  fill(a);
  sum_into(total);
  each([&](Expr i) { store(b(i), plus(load(a(i)), load(total))); });
  EXPECT_EQ(fused(), "reduce() map()");
}

TEST_F(Fusion, AReaderBetweenTwoLoopsGoesAfterBoth) {
  fill(a);
  store(m(0, 0), load(a(0)));
  copy_to_b(a);
  EXPECT_EQ(fused(), "map()");
  const std::vector<NodePtr>& nodes = nodes_of(function().body);
  const auto loop = std::ranges::find_if(nodes, [](const NodePtr& one) { return one->as<Map>(); });
  EXPECT_TRUE(std::any_of(loop, nodes.end(), [](const NodePtr& one) { return one->as<Store>(); }));
}

TEST_F(Fusion, AReaderThatTheSecondLoopNeedsKeepsThemApart) {
  fill(a);
  store(m(0, 0), load(a(0)));
  each([&](Expr i) { store(b(i), plus(load(a(i)), load(m(0, 0)))); });
  EXPECT_EQ(fused(), "map() map()");
}

TEST_F(Fusion, OnlyWritesThatDieWithAFailurePassACheck) {
  const Array t = temporary({n});
  fill(a);
  fill(t);
  check(is_positive(read(m(0, 0))));
  each([&](Expr i) { store(b(i), plus(load(a(i)), load(t(i)))); });
  EXPECT_EQ(fused(), "map() check map()");
}

TEST_F(Fusion, AnIterationThatEndsEarlyWouldSkipItsPartner) {
  const Symbol i = program.names.symbol();
  const NodeId id = program.names.node();
  const auto node = [&](Node::Kind kind) { return make_node(program.names.node(), {}, kind); };
  const NodePtr skip = node(Sequence{{node(Continue{id})}});
  const NodePtr body = node(Sequence{{node(IfElse{less(i, 3), skip, node(Sequence{})}),
                                      node(Block{Store{a(i), real(1), std::nullopt}})}});
  copy_to_b(a);
  std::vector<NodePtr> nodes = nodes_of(finish().body);
  nodes.insert(nodes.begin(), make_node(id, {}, Map{{i, 0, n, body}, {}}));
  function().body = with_nodes(function().body, nodes);
  EXPECT_EQ(fused(), "map(if(continue)) map()");
}

TEST_F(Fusion, VersionsThatShrinkDifferentlyHaveNoOneLayout) {
  const Array t = temporary({n});
  const NodePtr whole = nodes_of(finish().body).front();
  const transform::NodeMaker make(program.names, *whole);
  const NodePtr shrunk = make.block(Allocate{t.container, {}, Placement::Register});
  function().body = make(IfElse{less(n, 20), make.sequence({whole}), make.sequence({shrunk})});
  EXPECT_FALSE(transform::layouts_of(function()).contains(t.container));
}

using Planning = SampleFunction;

TEST_F(Planning, SmallArraysGoOnTheStackUnlessTheyEscape) {
  temporary({4});
  temporary({100'000});
  const Array returned = temporary({4});
  finish({returned(0)});
  run(transform::plan_memory);
  EXPECT_EQ(count(Placement::Stack), 1);
  EXPECT_EQ(count(Placement::Heap), 2);
}

TEST_F(Planning, AReleaseWaitsForTheLastUseOfAnAlias) {
  const Array t = temporary({n});
  const Array view = builder.alias(DType::Float64, dense_layout({n}), t(0));
  store(t(0), real(1));
  store(a(0), load(view(0)));
  store(b(0), real(2));
  run(transform::plan_memory);
  EXPECT_THAT(text(), testing::HasSubstr("c1[0] = c5[0]\nrelease c4\nc2[0] = 2.0"));
}

TEST_F(Planning, AFinishedProgramCanBeOptimizedAgain) {
  const Array t = computed([&](Expr i) { return load(a(i)); });
  each([&](Expr i) { store(b(i), load(t(i))); });
  run(transform::plan_memory);
  run(transform::remove_dead_code);
  run(transform::inline_producers);
  EXPECT_EQ(count<Release>() + count<Allocate>(), 0);
}

}  // namespace
}  // namespace levada::test
