#include "analysis/aliasing.hpp"

#include "analysis/effects.hpp"
#include "analysis/sample_function.hpp"

namespace levada::test {
namespace {

using analysis::Aliasing;
using testing::ElementsAre;

class Aliases : public SampleFunction {
 protected:
  bool overlap(const Array& first, const Array& second) {
    if (!function().body) finish();
    return Aliasing(function()).may_overlap(first.container, second.container);
  }
};

TEST_F(Aliases, ParametersOverlapOnlyAsDeclared) {
  builder.may_overlap(a.container, b.container);
  const Array view = builder.alias(DType::Int64, dense_layout({n}), a(0));
  EXPECT_TRUE(overlap(b, a));
  EXPECT_TRUE(overlap(view, b));
  EXPECT_FALSE(overlap(view, m));
}

TEST_F(Aliases, SwappedArraysStayApart) {
  const Memlet first = reference_to(a);
  const Memlet second = reference_to(b);
  std::vector<Array> inside;
  in_order([&](Expr) {
    inside = {open(first), open(second)};
    point(first, inside[1]);
    point(second, inside[0]);
  });
  EXPECT_FALSE(overlap(inside[0], inside[1]));
  EXPECT_TRUE(overlap(inside[0], a));
  EXPECT_TRUE(overlap(inside[0], b));
  EXPECT_FALSE(overlap(inside[0], m));
}

TEST_F(Aliases, ABindingReachesTheNextIterationThroughContinue) {
  const Memlet reference = reference_to(a);
  const Draft outside = builder.current();
  const auto loop = builder.open_for(0, n);
  builder.resume(loop.body);
  const Array current = open(reference);
  builder.if_else(is_positive(read(a(0))), [&] {
    point(reference, b);
    builder.emit(Continue{loop.id});
  });
  point(reference, a);
  builder.resume(outside);
  EXPECT_TRUE(overlap(current, b));
}

TEST_F(Aliases, ABindingLeavesALoopThroughBreak) {
  const Memlet reference = reference_to(a);
  const Draft outside = builder.current();
  const auto loop = builder.open_while();
  builder.resume(loop.body);
  point(reference, b);
  builder.if_else(is_positive(read(a(0))), [&] { builder.emit(Break{loop.id}); });
  point(reference, a);
  builder.resume(outside);
  const Array after = open(reference);
  EXPECT_TRUE(overlap(after, b));
  EXPECT_FALSE(overlap(after, a));
}

TEST_F(Aliases, WhatALongProgramForgetsMayOverlap) {
  const Array earliest = open(reference_to(a));
  Array first = earliest;
  Array second = b;
  for (int swap = 0; swap < 100; ++swap) {
    const Memlet one = reference_to(first);
    const Memlet other = reference_to(second);
    builder.if_else(is_positive(read(a(0))), [&] {
      point(one, second);
      point(other, first);
    });
    first = open(one);
    second = open(other);
  }
  EXPECT_FALSE(overlap(first, second));
  EXPECT_TRUE(overlap(first, earliest));
  EXPECT_FALSE(overlap(first, m));
}

TEST_F(Aliases, AnAllocationIsApartFromItsEarlierSelf) {
  const Memlet reference = reference_to(a);
  std::vector<Array> inside;
  in_order([&](Expr) {
    inside = {open(reference), temporary({n})};
    point(reference, inside[1]);
    inside.push_back(open(reference));
  });
  EXPECT_FALSE(overlap(inside[0], inside[1]));
  EXPECT_TRUE(overlap(inside[1], inside[2]));
}

TEST_F(Aliases, AnItemMayBeAnythingEverListed) {
  const Array list = temporary({2}, DType::Reference);
  point(list(0), a);
  point(list(1), b);
  const Array item = open(list(0));
  EXPECT_TRUE(overlap(item, a));
  EXPECT_FALSE(overlap(item, m));
}

TEST_F(Aliases, AReferenceMayBeWrittenUnderAnotherName) {
  const Array list = temporary({2}, DType::Reference);
  const Array slot = builder.alias(DType::Reference, {}, list(1));
  point(slot(), a);
  EXPECT_TRUE(overlap(open(list(1)), a));
}

TEST_F(Aliases, ACalleeMayWriteTheArraysInAList) {
  const Array list = temporary({1}, DType::Reference);
  point(list(0), a);
  call(list(0));
  finish();
  EXPECT_THAT(analysis::written_parameters(program), ElementsAre(a.container));
}

TEST_F(Aliases, TheArraysInAReceivedListAreTheCallers) {
  const Array received = parameter({1}, DType::UInt8);
  const Array list = open(reference_to(received), DType::Reference);
  const Array item = open(list(0));
  EXPECT_TRUE(overlap(item, a));
  EXPECT_TRUE(Aliasing(function()).is_visible_to_caller(item.container));
}

TEST_F(Aliases, AnAllocationEscapesThroughAnyOfItsNames) {
  const Array local = temporary({n});
  const Array returned = temporary({n});
  const Array view = builder.alias(DType::Float64, dense_layout({n}), returned(0));
  const Aliasing aliasing(finish({view(0)}));
  EXPECT_FALSE(aliasing.escapes(local.container));
  EXPECT_TRUE(aliasing.escapes(returned.container));
  EXPECT_FALSE(aliasing.is_visible_to_caller(view.container));
}

TEST_F(Aliases, AJumpLeavesOnlyWhatLiesInsideItsTarget) {
  const Draft outside = builder.current();
  const auto loop = builder.open_for(0, n);
  builder.resume(loop.body);
  builder.store(a(loop.index), load(b(0)), Op::Add);
  builder.emit(Break{loop.id});
  builder.resume(outside);
  const NodePtr node = nodes_of(finish().body).front();
  const analysis::Effects effects = analysis::effects_of(node);
  EXPECT_FALSE(effects.may_jump_out);
  EXPECT_THAT(effects.reads, ElementsAre(a.container, b.container));
  EXPECT_THAT(effects.writes, ElementsAre(a.container));
  EXPECT_TRUE(analysis::effects_of(node->as_loop()->body).may_jump_out);
}

}  // namespace
}  // namespace levada::test
