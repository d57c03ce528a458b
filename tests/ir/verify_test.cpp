#include "ir/verify.hpp"

#include <gmock/gmock.h>

#include "ir/builder.hpp"

namespace levada::ir {
namespace {

using enum DType;

/// The verifier's word on a function that `write` fills, followed by a return.
std::string verdict(const std::function<void(Builder&)>& write) {
  Program program;
  Builder builder(program, "f");
  write(builder);
  builder.emit(Return{});
  builder.finish();
  return find_fault(program).value_or("sound");
}

void in_map(Builder& b, Node::Kind kind) {
  b.map_loop(0, 4, [&](Expr) { b.emit(kind); });
}

void on_stack(Builder& b, DType dtype, const std::vector<Expr>& shape) {
  b.emit(Block{Allocate{b.program().names.container(dtype), {shape, shape}, Placement::Stack}});
}

void in_sum(Builder& b, const std::function<void(const Memlet&)>& body) {
  const Memlet total = b.variable(Int64);
  b.reduce_loop(0, 4, {{total.container, Op::Add}}, [&](Expr) { body(total); });
  b.let(load(total));
}

TEST(Verify, NamesEachBrokenRule) {
  const std::pair<const char*, std::function<void(Builder&)>> cases[] = {
      {"s0 is not in scope", [](Builder& b) { b.name_index(b.open_for(0, 4).index); }},
      {"s0 is defined again",
       [](Builder& b) {
         b.emit(Block{Let{*b.name_index(1).as_symbol(), index(2)}});
       }},
      {"not below the program's next name",
       [](Builder& b) {
         b.emit(Block{Let{Symbol{9}, index(2)}});
       }},
      {"is int32, but is used as int64",
       [](Builder& b) { b.name_index(b.scalar_parameter("x", Int32).as<Use>()->symbol); }},
      {"has rank 0, but gets 1",
       [](Builder& b) {
         b.store({b.variable(Int64).container, {0}}, index(1));
       }},
      {"has no address", [](Builder& b) { b.alias(Int64, {}, b.variable(Int64)); }},
      {"holds no references", [](Builder& b) { b.open(Int64, {}, b.variable(Int64)); }},
      {"subtract cannot combine",
       [](Builder& b) { b.store(b.variable(Int64), index(1), Op::Subtract); }},
      {"is not an enclosing node", [](Builder& b) { b.emit(Break{b.open_for(0, 4).id}); }},
      {"only a failure may leave", [](Builder& b) { in_map(b, Return{}); }},
      {"only a failure may leave",
       [](Builder& b) {
         const auto loop = b.open_for(0, 4);
         b.resume(loop.body);
         in_map(b, Continue{loop.id});
       }},
      {"other than by its combiner",
       [](Builder& b) { in_sum(b, [&](const Memlet& total) { b.let(load(total)); }); }},
      {"other than by its combiner",
       [](Builder& b) {
         in_sum(b, [&](const Memlet& total) { b.store(total, index(1), Op::Or); });
       }},
      {"takes 0 arguments",
       [](Builder& b) {
         b.emit(Block{Call{0, {index(1)}, {}}});
       }},
      {"types that the callee returns",
       [](Builder& b) {
         b.emit(Block{Call{0, {}, {b.variable(Int64).container}}});
       }},
      {"more than 16 values",
       [](Builder& b) {
         b.emit(Check{b.scalar_parameter("p", Bool), {"Error", "", std::vector(17, index(1))}});
       }},
      {"references cannot be on the stack", [](Builder& b) { on_stack(b, Reference, {2}); }},
      {"cannot take more than 1 GiB",
       [](Builder& b) {
         on_stack(b, Int8, {1 << 30, 1 << 30, 1 << 30});
       }},
      {"the body of a batch must be one product",
       [](Builder& b) {
         const Loop loop{b.program().names.symbol(), 0, 4, make_node({}, {}, Sequence{})};
         b.emit(Map{loop, {.threaded_work = {}, .spread = Spread::Batch}});
       }},
      {"a kernel that searches needs an accumulator",
       [](Builder& b) {
         const Loop loop{b.program().names.symbol(), 0, 4, make_node({}, {}, Sequence{})};
         b.emit(Map{loop, {.threaded_work = {}, .spread = Spread::GridX, .searches = true}});
       }},
      {"must be a uint64 scalar",
       [](Builder& b) {
         b.program().functions[0].parameters.push_back(
             {"f", ScalarParameter{b.program().names.symbol(), Float64}, Role::Routine});
       }},
      {"a body must be a sequence", [](Builder& b) { b.emit(While{make_node({}, {}, Return{})}); }},
      {"can reach the end", [](Builder& b) { b.resume(b.open_for(0, 4).body); }},
  };
  for (const auto& [cause, write] : cases) EXPECT_THAT(verdict(write), testing::HasSubstr(cause));
}

TEST(Verify, HoldsEachReturnToItsForm) {
  using enum Form::Kind;
  const auto with = [](std::vector<Form> forms) {
    Program program;
    Builder builder(program, "f");
    const View array = builder.allocate(Float32, dense_layout({4}));
    builder.emit(Return{1, {index(0), array.origin, index(4), index(1), boolean(true)}});
    builder.finish();
    forms.insert(forms.begin(), Form{Tuple});
    program.forms = std::move(forms);
    return find_fault(program).value_or("sound");
  };
  const auto choice = [](std::vector<Form> items) {
    return Form{Form::Kind::Choice, {}, 0, items};
  };
  const Form array{Array, Float32, 1};
  const Form truth{Scalar, Bool};
  EXPECT_EQ(with({choice({array, Form{Literal}, truth})}), "sound");
  const std::pair<const char*, std::vector<Form>> cases[] = {
      {"has no form 1", {}},
      {"takes 4 operands, not 5", {choice({array})}},
      {"an element's address of float64 as operand 1", {choice({{Array, Float64, 1}, truth})}},
      {"a value of int64 as operand 4", {choice({array, {Scalar, Int64}})}},
      {"an element's address of reference as operand 1", {choice({{Arrays, Float32, 1}, truth})}},
      {"a choice needs an item", {choice({array, truth}), choice({})}},
      {"cannot hold references", {choice({array, truth}), {Array, Reference, 1}}},
  };
  for (const auto& [cause, forms] : cases) EXPECT_THAT(with(forms), testing::HasSubstr(cause));
}

TEST(Verify, AllowsANameAgainInADisjointScope) {
  const auto write = [](Builder& b) {
    const Symbol symbol = b.program().names.symbol();
    for (int copy = 0; copy < 2; ++copy) in_map(b, Block{Let{symbol, index(copy)}});
    in_sum(b, [&](const Memlet& total) { b.store(total, index(1), Op::Add); });
  };
  EXPECT_EQ(verdict(write), "sound");
}

}  // namespace
}  // namespace levada::ir
