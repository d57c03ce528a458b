#include "ir/json.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "ir/builder.hpp"
#include "ir/text.hpp"
#include "support/error.hpp"

namespace levada::ir {
namespace {

using enum DType;
using testing::HasSubstr;

/// version1.json holds every kind of node but one. A fixture must never change, and must always
/// load.
std::string fixture(const char* name = "version1.json") {
  std::ostringstream text;
  text << std::ifstream(std::filesystem::path(__FILE__).replace_filename(name)).rdbuf();
  return text.str();
}

std::string edited(const std::string& from, const std::string& to) {
  std::string text = fixture();
  return text.replace(text.find(from), from.size(), to);
}

std::string repeated(const std::string& part, int count) {
  std::string text;
  while (count-- > 0) text += part;
  return text;
}

std::string refusal(const std::string& text) try {
  from_json(text);
  return "loaded";
} catch (const Refusal& error) {
  return error.what();
}

/// A program that returns what `make` computes from its parameter.
Program returning(const std::function<Value(Expr)>& make) {
  Program program;
  Builder builder(program, "f");
  builder.emit(Return{0, {make(builder.index_parameter("n", {}, std::nullopt))}});
  builder.finish();
  return program;
}

Value returned(const Program& program) {
  return std::get<Value>(nodes_of(program.functions[0].body)[0]->as<Return>()->operands[0]);
}

Program doubling(int levels) {
  return returning([&](Expr n) {
    Value value = index(n);
    for (int level = 0; level < levels; ++level) value = apply(Op::Add, {value, value});
    return value;
  });
}

TEST(Json, VersionOneKeepsItsMeaning) {
  const Program program = from_json(fixture());
  EXPECT_EQ(to_string(program), fixture("version1.txt"));
  const Program again = from_json(to_json(program));
  EXPECT_EQ(to_string(again), to_string(program));
  EXPECT_EQ(to_json(again), to_json(program));
}

TEST(Json, SparseProductsKeepTheirMeaning) {
  const Program program = from_json(fixture("version1_sparse.json"));
  EXPECT_EQ(to_string(program), fixture("version1_sparse.txt"));
  EXPECT_EQ(to_string(from_json(to_json(program))), to_string(program));
}

TEST(Json, LiteralsAreExact) {
  for (const Value& literal :
       {floating(0.1, Float64), floating(-0.0, Float64), floating(5e-324, Float64),
        floating(0.1, Float32), floating(-std::nan("7"), Float64),
        floating({-INFINITY, NAN}, Complex64), floating(0.3, Float16), integer(-1, UInt64),
        integer(-128, Int8), index(sym::Interval{}.low), boolean(true)}) {
    const Program program = returning([&](Expr) { return literal; });
    EXPECT_TRUE(returned(from_json(to_json(program))) == literal) << to_string(literal);
  }
}

TEST(Json, SharedGraphsStaySmall) {
  const std::string text = to_json(doubling(100));
  EXPECT_LT(text.size(), 10000);
  EXPECT_TRUE(returned(from_json(text)) == returned(doubling(100)));
}

TEST(Json, AcceptsAByteOrderMarkAndCarriageReturns) {
  EXPECT_EQ(refusal("\xEF\xBB\xBF" + edited(",", ",\r\n") + "\r\n"), "loaded");
}

TEST(Json, RefusalsNameTheCause) {
  const Program vast = returning([](Expr n) {
    Expr expr = n;
    for (int level = 0; level < 60; ++level)
      expr = sym::floor_div(sym::max(expr, level), sym::min(expr, 2 * n));
    return index(expr);
  });
  const std::pair<std::string, const char*> cases[] = {
      {"", "not JSON"},
      {fixture().substr(0, 500), "not JSON"},
      {"[]", "the document must be an object"},
      {edited("levada-program", "other"), "format must be"},
      {edited("\"version\":1", "\"version\":2"), "format version 2"},
      {edited("\"line\":", "\"row\":"), "functions[0].body lacks \"line\""},
      {edited("\"symbol\":0", "\"symbol\":-1"), "must be an integer from 0"},
      {edited("\"symbol\":0", "\"symbol\":77"), "s77 is not in scope"},
      {edited("\"less_equal\"", "\"sqrt\""), "is ill-typed"},
      {edited("\"while\"", "\"until\""), "unknown \"until\""},
      {edited("\"operands\":[", "\"operands\":[9999,"), "no earlier entry"},
      {edited("\"shape\":[", "\"shape\":[" + repeated("0,", 256)), "more than 256 axes"},
      {edited("\"files\":", "\"forms\":[" + repeated(R"({"kind":"list","items":[)", 101) +
                                repeated("]}", 101) + "],\"files\":"),
       "a form nests more than 100 deep"},
      {std::string(100000, '['), "levels deep"},
      {std::string((32 << 20) + 1, ' '), "larger than 32 MiB"},
      {to_json(doubling(2001)), "more than 2000 levels deep"},
      {to_json(vast), "written out"},
  };
  for (const auto& [text, cause] : cases) EXPECT_THAT(refusal(text), HasSubstr(cause));
}

TEST(Json, DamagedNumbersLoadOrAreRefused) {
  const std::string original = fixture();
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::string text = original;
    const auto place = text.find_first_of("0123456789", random() % text.size());
    if (place != std::string::npos) text[place] = static_cast<char>('0' + random() % 10);
    refused += refusal(text) != "loaded";
  }
  EXPECT_GT(refused, 50);
}

}  // namespace
}  // namespace levada::ir
