#include <gmock/gmock.h>

#include <cstdlib>
#include <random>

#include "codegen/c_types.hpp"
#include "codegen/functions.hpp"
#include "ir/builder.hpp"

namespace levada::codegen {
namespace {

using namespace ir;
using testing::HasSubstr;
using testing::Not;

/// The C for a function of one array, on a target whose only vector function is `exp`.
std::string text_of(const std::function<void(Builder&, const View&, Expr)>& write) {
  Program program;
  Builder builder(program, "secret_function");
  const Expr n = builder.index_parameter("secret_size", {}, std::nullopt);
  write(builder, builder.array_parameter("secret_array", DType::Float64, dense_layout({n}), 0), n);
  builder.emit(Return{});
  builder.finish();
  Target target;
  target.has_vector_version = [](const std::string& name, int, DType) { return name == "exp"; };
  target.has_fma = true;
  return print_program(program, target).text;
}

int count(const std::string& text, const std::string& part) {
  int found = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

TEST(Printer, AnEmptyProgramHasNoHelpersHeadersOrUserText) {
  const std::string text = text_of([](Builder&, const View&, Expr) {});
  EXPECT_THAT(text, HasSubstr("int levada_main("));
  for (const char* absent : {"lv_", "#include", "secret"}) {
    EXPECT_THAT(text, Not(HasSubstr(absent)));
  }
}

TEST(Printer, EqualNodesAreComputedOnce) {
  const std::string text = text_of([](Builder& b, const View& a, Expr) {
    const auto term = [&] { return ir::apply(Op::Exp, {load(a.at({41}))}); };
    Value value = ir::apply(Op::Add, {term(), term()});
    for (int n = 0; n < 60; ++n) value = ir::apply(Op::Subtract, {value, value});
    b.store(a.at({0}), ir::apply(Op::Log, {value}));
  });
  EXPECT_EQ(count(text, "[41]"), 1);
  EXPECT_EQ(count(text, "= libm_exp("), 1);
  EXPECT_EQ(count(text, "declare simd"), 1);
}

TEST(Printer, OnlyACombiningStoreIsContracted) {
  const auto product = [](const View& a) {
    return ir::apply(Op::Multiply, {load(a.at({1})), load(a.at({2}))});
  };
  EXPECT_THAT(
      text_of([&](Builder& b, const View& a, Expr) { b.store(a.at({0}), product(a), Op::Add); }),
      HasSubstr("fma("));
  EXPECT_THAT(text_of([&](Builder& b, const View& a, Expr) {
                b.store(a.at({0}), ir::apply(Op::Add, {product(a), load(a.at({0}))}));
              }),
              Not(HasSubstr("fma(")));
}

TEST(Printer, InnermostAndBriefLoopsDoNotPoll) {
  const auto polls = [](bool brief) {
    const std::string text = text_of([&](Builder& b, const View& a, Expr n) {
      const Expr extent = brief ? 3 : n;
      b.for_loop(0, extent, [&](Expr i) {
        b.for_loop(0, extent, [&](Expr j) { b.store(a.at({i}), load(a.at({j}))); });
      });
    });
    return count(text, "*runtime->signalled");
  };
  EXPECT_EQ(polls(false), 1);
  EXPECT_EQ(polls(true), 0);
}

TEST(Literals, FloatsReadBackExactly) {
  std::mt19937_64 random(1);
  for (int n = 0; n < 2000; ++n) {
    const double wide = std::ldexp(static_cast<double>(random()), n - 1100);
    EXPECT_EQ(std::strtod(float_literal(wide, DType::Float64).c_str(), nullptr), wide);
    const float narrow = std::ldexp(static_cast<float>(random()), n % 270 - 210);
    EXPECT_EQ(std::strtof(float_literal(narrow, DType::Float32).c_str(), nullptr), narrow);
  }
  EXPECT_EQ(float_literal(-0.0, DType::Float32), "(-0.0f)");
}

}  // namespace
}  // namespace levada::codegen
