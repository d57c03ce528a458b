#include "ir/value.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "support/error.hpp"

namespace levada::ir {
namespace {

using enum DType;
const Expr n = Symbol{0};
const Expr m = Symbol{1};
Value unknown(DType dtype) { return use(Symbol{2}, dtype); }

/// Has `levels` nodes, and two to that power paths.
Value doubled(Value value, int levels) {
  for (int level = 0; level < levels; ++level) value = apply(Op::Add, {value, value});
  return value;
}

TEST(Value, LiteralsCompareByBits) {
  EXPECT_TRUE(real(NAN) == real(NAN));
  EXPECT_FALSE(real(0.0) == real(-0.0));
  EXPECT_TRUE(identity(Op::Add, Float64) == real(-0.0));
  EXPECT_EQ(as_boolean(apply(Op::Equal, {real(NAN), real(NAN)})), false);
  EXPECT_EQ(to_string(identity(Op::Minimum, UInt64)), "uint64(18446744073709551615)");
  EXPECT_TRUE(floating({0.1, 0.2}, Complex64) == floating({0.1F, 0.2F}, Complex64));
}

TEST(Value, SharedGraphsAreWalkedOnce) {
  const Value graph = doubled(index(n), 200);
  EXPECT_TRUE(graph == doubled(index(n), 200));
  EXPECT_TRUE(substitute(graph, {{Symbol{0}, m}}) == doubled(index(m), 200));
  EXPECT_FALSE(graph == doubled(index(m), 200));
  int visits = 0;
  for_each_value(graph, [&](const Value&) { ++visits; });
  EXPECT_EQ(visits, 201);
  EXPECT_EQ(to_string(doubled(index(n), 3)), "%1 + %1 where %0 = s0 + s0; %1 = %0 + %0");
}

TEST(Value, FoldsWhatIsExact) {
  const Value flag = unknown(Bool);
  const Value x = unknown(Float64);
  const Value tag = apply(Op::Select, {flag, index(3), index(5)});
  const std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
  const std::pair<Value, Value> cases[] = {
      {apply(Op::Add, {integer(100, Int8), integer(100, Int8)}), integer(-56, Int8)},
      {apply(Op::FloorDivide, {index(lowest), index(-1)}), index(lowest)},
      {apply(Op::Remainder, {index(-7), index(3)}), index(2)},
      {apply(Op::ShiftRight, {index(-7), index(64)}), index(-1)},
      {apply(Op::Less, {integer(1, UInt64), integer(-1, UInt64)}), boolean(true)},
      {apply(Op::Add, {floating(0x1p24, Float32), floating(1, Float32)}),
       floating(0x1p24, Float32)},
      {cast(index((1LL << 60) + (1LL << 36) + 1), Float32), floating(0x1p60 + 0x1p37, Float32)},
      {floating(65520, Float16), floating(INFINITY, Float16)},
      {cast(real(-2.7), Int8), integer(-2, Int8)},
      {cast(cast(unknown(Int8), Float32), Int64), cast(unknown(Int8), Int64)},
      {!!flag, flag},
      {apply(Op::Select, {flag, boolean(false), boolean(true)}), !flag},
      {apply(Op::Equal, {tag, index(3)}), flag},
      {apply(Op::Less, {index(7), tag}), boolean(false)},
      {apply(Op::Imag, {apply(Op::MakeComplex, {real(1), x})}), x},
      {less(n + m, m + n + 1), boolean(true)},
      {apply(Op::Multiply, {x, real(1)}), x},
  };
  for (const auto& [got, wanted] : cases) {
    EXPECT_TRUE(got == wanted) << to_string(got) << " is not " << to_string(wanted);
  }
}

TEST(Value, KeepsWhatIsNot) {
  const Value x = unknown(Float64);
  for (const Value& kept :
       {apply(Op::Add, {x, real(0)}), apply(Op::Multiply, {x, real(0)}),
        apply(Op::Multiply, {unknown(Complex128), floating(1, Complex128)}),
        apply(Op::Equal, {x, x}), apply(Op::Add, {index(n), index(1)}), cast(real(300), Int8),
        cast(real(NAN), Int64), cast(cast(x, Float32), Float64),
        cast(cast(index(n), Float64), Int64)}) {
    EXPECT_NE(kept.as<Tasklet>(), nullptr) << to_string(kept);
  }
}

TEST(Value, RefusesWrongTypes) {
  EXPECT_THROW(apply(Op::Add, {index(1), real(1)}), InternalError);
  EXPECT_THROW(apply(Op::Sqrt, {unknown(Float16)}), InternalError);
  EXPECT_THROW(bitcast(unknown(Float32), Int64), InternalError);
  EXPECT_THROW(load({{0, Reference}, {}}), InternalError);
}

TEST(View, FollowsItsLayout) {
  const Layout layout = dense_layout({n, m, 3}, {2, 0, 1});
  EXPECT_TRUE(layout.strides == (std::vector<Expr>{m, 1, n * m}));
  const View diagonal{{{3, Float64}, {0, 1, 2}}, {{n, {1, 1, 0}}}};
  EXPECT_TRUE(diagonal.strides(layout) == std::vector<Expr>{m + 1});
  EXPECT_EQ(to_string(diagonal.at({4})), "c3[4, 5, 2]");
}

TEST(Rewriter, ReachesEveryMemletAndKeepsUnchangedNodes) {
  const Memlet old{{3, Float64}, {n}};
  const NodePtr exit = make_node({}, {}, Return{0, {old, load(old)}});
  const NodePtr root = make_node({}, {}, Sequence{{exit}});
  const auto renamed = [](const Memlet& memlet) { return Memlet{{4, Float64}, memlet.subscripts}; };
  EXPECT_EQ(to_string(rewrite_tree(root, {.memlet = renamed})),
            "return form 0 (&c4[s0], c4[s0])\n");
  EXPECT_EQ(substitute(root, {{Symbol{1}, 5}}), root);
  const auto fused = [](const Value& value) { return value.as<Load>() ? real(2) : value; };
  EXPECT_TRUE(rewrite(doubled(load(old), 3), {.value = fused}) == real(16));
}

TEST(Node, FallsThroughOnlyByAReachableBreak) {
  const auto node = [](std::uint32_t id, Node::Kind kind) {
    return make_node(NodeId{id}, {}, std::move(kind));
  };
  const auto forever = [&](std::vector<NodePtr> body) {
    return node(1, While{node(2, Sequence{std::move(body)})});
  };
  const NodePtr leave = node(3, Break{NodeId{1}});
  EXPECT_FALSE(falls_through(forever({})));
  EXPECT_TRUE(falls_through(forever({leave})));
  EXPECT_FALSE(falls_through(forever({node(4, Return{}), leave})));
  const NodePtr maybe_leave = node(5, For{{Symbol{0}, 0, m, node(6, Sequence{{leave}})}});
  const NodePtr namesake = node(1, For{{Symbol{0}, 0, m, node(7, Sequence{})}});
  EXPECT_TRUE(falls_through(forever({maybe_leave, namesake})));
}

}  // namespace
}  // namespace levada::ir
