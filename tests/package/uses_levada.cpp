// It runs in the folder where test_package.py has saved the programs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <levada/program.hpp>
#include <levada/sparse.hpp>
#include <numeric>
#include <thread>

namespace {

using levada::Array;
using levada::Value;
using testing::ElementsAre;
using Items = std::vector<Value>;

levada::CompiledProgram compiled(const std::string& name, const std::string& target = "cpu") {
  return levada::Program::load(name + ".json").compile(target);
}

template <class Error, class Action>
void expect_error(const std::string& cause, Action action) {
  try {
    action();
    ADD_FAILURE() << "nothing says: " << cause;
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr(cause));
  }
}

std::vector<double> counting(std::size_t count) {
  std::vector<double> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<double> elements(const Value& value) {
  const Array& array = std::get<Array>(value);
  std::vector<double> found;
  for (std::int64_t i = 0; i < array.shape().at(0); ++i)
    found.push_back(array.data<const double>()[i * array.strides()[0]]);
  return found;
}

TEST(Program, RunsOnOtherSizesAndWritesItsArguments) {
  for (const std::string target : {"cpu", "opencl"}) {
    const std::vector<double> a = counting(210000);
    std::vector<double> out(a.size());
    const auto [view, total] = [&] {
      const Value result = compiled("blend-" + target, target)(Array(out.data(), {300, 700}),
                                                               Array(a.data(), {300, 700}), 2, -1);
      const Items& items = std::get<Items>(result);
      return std::pair(std::get<Array>(items.at(0)), std::get<double>(items.at(1)));
    }();
    EXPECT_EQ(out.back(), 419997);
    EXPECT_EQ(total, 210000.0 * 209998);
    EXPECT_EQ(view.data<double>(), &out[700]);
    EXPECT_THAT(view.shape(), ElementsAre(299, 700));
  }
}

TEST(Program, ListsItsParameters) {
  const std::vector<levada::Parameter> parameters = compiled("blend-cpu").parameters();
  ASSERT_EQ(parameters.size(), 4U);
  EXPECT_TRUE(parameters[0].name == "out" && parameters[0].rank == 2U && parameters[0].is_written);
  EXPECT_FALSE(parameters[1].is_written);
  EXPECT_TRUE(parameters[3].dtype == levada::DType::Int64 && !parameters[3].rank);
}

TEST(Program, RefusesWhatItDoesNotServeBeforeItRuns) {
  const levada::CompiledProgram blend = compiled("blend-cpu");
  std::vector<double> zeros(42), ones(42, 1);
  std::vector<float> floats(42);
  const Array out(zeros.data(), {6, 7}), a(ones.data(), {6, 7});
  const auto refuses = [&](const std::string& cause, const Items& arguments) {
    expect_error<std::invalid_argument>(cause, [&] { blend.call(arguments); });
  };
  refuses("takes 4 arguments (\"out\", \"a\", \"weight\", \"shift\"), not 2", {out, a});
  refuses("not an array of float32", {out, Array(floats.data(), {6, 7}), 1, 1});
  refuses("with rank 2, not an array of float64 with rank 1",
          {out, Array(ones.data(), {42}), 1, 1});
  refuses("fits in int64, not 1.5", {out, a, 1, 1.5});
  refuses("fits in int64, not 18446744073709551615", {out, a, 1, UINT64_MAX});
  refuses("not a string", {out, a, "1", 1});
  refuses("may overlap", {out, out, 1, 1});
  refuses("read-only", {Array(std::as_const(zeros).data(), {6, 7}), a, 1, 1});
  refuses("a.strides[1] is 6", {out, Array(ones.data(), {6, 7}, {1, 6}), 1, 1});
  EXPECT_EQ(zeros, std::vector<double>(42));
}

TEST(Program, GivesEachKindOfResult) {
  const std::vector<double> x = counting(6);
  const Value result = compiled("assorted")(Array(x.data(), {6}), 2U);
  const Items& items = std::get<Items>(result);
  ASSERT_EQ(items.size(), 6U);
  EXPECT_THAT(elements(items[0]), ElementsAre(5, 4, 3, 2, 1, 0));
  EXPECT_FALSE(std::get<Array>(items[0]).is_writable());
  const Items& rows = std::get<Items>(items[1]);
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_THAT(elements(rows[1]), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(std::get<std::string>(items[2]), "é");
  EXPECT_TRUE(std::holds_alternative<std::monostate>(items[3]));
  EXPECT_TRUE(std::get<bool>(items[4]));
  EXPECT_EQ(std::get<double>(items[5]), 15);
}

TEST(Program, ConvertsNumbersOfEachWidth) {
  const levada::CompiledProgram numbers = compiled("numbers");
  const Items items = std::get<Items>(numbers(-7, 200, UINT64_MAX, 0.25, 1.5F, 3));
  EXPECT_EQ(std::get<std::int64_t>(items.at(0)), -14);
  EXPECT_EQ(std::get<std::int64_t>(items.at(1)), 144);
  EXPECT_EQ(std::get<std::uint64_t>(items.at(2)), UINT64_MAX - 1);
  EXPECT_EQ(std::get<double>(items.at(3)), 0.5);
  EXPECT_EQ(std::get<double>(items.at(4)), 3);
  EXPECT_EQ(std::get<std::complex<double>>(items.at(5)), 6.0);
  expect_error<std::invalid_argument>("fits in uint8, not -1", [&] { numbers(0, -1, 0, 0, 0, 0); });
}

TEST(Program, KeepsAResultAliveThroughItsViews) {
  const std::vector<double> x = counting(6);
  const auto item = [](const Value& value, int n) { return std::get<Items>(value).at(n); };
  Value view;
  {
    const levada::CompiledProgram assorted = compiled("assorted");
    view = item(assorted(item(item(assorted(Array(x.data(), {6}), 2), 1), 1), 2), 0);
    assorted(Array(x.data(), {6}), 50);  // It would take over a buffer that had been released.
  }
  EXPECT_THAT(elements(view), ElementsAre(6, 5, 4, 3, 2, 1));
}

TEST(Program, RaisesWithTheTypeAndTheLine) {
  const levada::CompiledProgram pick = compiled("pick");
  const std::vector<double> x = counting(6);
  EXPECT_EQ(std::get<double>(pick(Array(x.data(), {6}), 2)), 4);
  EXPECT_TRUE(std::holds_alternative<std::monostate>(pick(Array(x.data(), {6}), 0)));
  try {
    pick(Array(x.data(), {6}), 3);
    FAIL();
  } catch (const levada::Raised& raised) {
    EXPECT_EQ(raised.type, "IndexError");
    EXPECT_THAT(raised.file, testing::EndsWith("test_package.py"));
    EXPECT_THAT(raised.what(), testing::HasSubstr(std::to_string(raised.line) +
                                                  ": IndexError: index 9 is out of"));
  }
}

template <class Element>
void expect_square(const std::string& name, Element each) {
  const levada::CompiledProgram square = compiled(name);
  const std::vector<Element> a(90000, each), b = a;
  const auto check = [&] {
    const Array c =
        std::get<Array>(square(Array(a.data(), {300, 300}), Array(b.data(), {300, 300})));
    EXPECT_EQ(std::count(c.data<Element>(), c.data<Element>() + 90000, 300.0 * each * each), 90000);
  };
  const std::jthread other(check);
  check();
}

TEST(Program, MultipliesMatricesFromTwoThreads) {
  expect_square("product-float64", 2.0);
  expect_square("product-complex128", std::complex<double>(1, 2));
}

TEST(Program, NamesWhatCannotBeLoadedOrCompiled) {
  const auto refuses = [](const std::string& cause, const char* name, const char* target = "cpu") {
    expect_error<std::runtime_error>(cause, [&] { compiled(name, target); });
  };
  refuses("No such file", "absent");
  refuses("damaged.json: ", "damaged");
  refuses("only Python has", "sorts");
  refuses("scheduled for a GPU", "blend-opencl");
  refuses("no device \"tpu\"", "blend-cpu", "tpu");
}

TEST(Array, RefusesWhatIsMalformed) {
  double data[2] = {};
  const auto refuses = expect_error<std::invalid_argument, std::function<void()>>;
  refuses("negative", [&] { Array(data, {-1}); });
  refuses("1 extents and 2 strides", [&] { Array(data, {2}, {1, 1}); });
  refuses("null", [&] { Array(static_cast<double*>(nullptr), {2}); });
  refuses("larger than any memory", [&] { Array(data, {INT64_MAX, 2}); });
  refuses("holds float64, not int32", [&] { Array(data, {2}).data<int>(); });
}

// 0 2
// 3 4
const std::int32_t kStarts[] = {0, 1, 3};
const std::int32_t kColumns[] = {1, 0, 1};
const double kValues[] = {2, 3, 4};

TEST(SparsePlan, IsInTheSameLibrary) {
  const levada::sparse::SparsePlan<double> plan(
      levada::sparse::Matrix<double, std::int32_t>{2, 2, 1, 1, 3, kStarts, kColumns, kValues});
  const double x[] = {1, 10};
  double y[2];
  plan.apply(1, {x, 1, 1}, {y, 1, 1});
  EXPECT_THAT(y, ElementsAre(20, 43));
}

}  // namespace
