#pragma once

#include <algorithm>
#include <array>
#include <ostream>
#include <random>
#include <vector>

#include "symbolic/facts.hpp"

// Random formulas, with a meaning that owes nothing to the algebra under test.
namespace levada::sym {

inline void PrintTo(Expr expr, std::ostream* out) { *out << to_string(expr); }

using Wide = __int128;
inline constexpr int kSymbols = 4;
using Point = std::array<std::int64_t, kSymbols>;

inline Symbol nth(int number) { return static_cast<Symbol>(number); }

inline std::int64_t value_at(Expr expr, const Point& point) {
  return evaluate(expr, [&](Symbol symbol) { return point.at(static_cast<int>(symbol)); });
}

inline Wide meaning(AtomKind kind, const std::vector<Wide>& operands) {
  const Wide first = operands[0];
  const Wide second = operands[1];
  if (kind == AtomKind::Select) return first >= 0 ? second : operands[2];
  if (kind == AtomKind::Min) return std::min(first, second);
  if (kind == AtomKind::Max) return std::max(first, second);
  if (second == 0) return 0;
  const Wide remainder = (first % second + second) % second;
  return kind == AtomKind::Mod ? remainder : (first - remainder) / second;
}

struct Formula {
  enum Kind { Constant, Variable, Add, Subtract, Multiply, Compound } kind;
  int number = 0;  ///< The constant, the symbol or the `AtomKind`.
  std::vector<Formula> operands = {};

  Expr build() const {
    std::vector<Expr> built;
    for (const Formula& operand : operands) built.push_back(operand.build());
    if (kind == Constant) return number;
    if (kind == Variable) return nth(number);
    if (kind == Add) return built[0] + built[1];
    if (kind == Subtract) return built[0] - built[1];
    if (kind == Multiply) return built[0] * built[1];
    return to_expr(Atom{static_cast<AtomKind>(number), {}, built});
  }

  /// Throws `Overflow` if any step leaves 64 bits.
  std::int64_t at(const Point& point) const {
    std::vector<Wide> values;
    for (const Formula& operand : operands) values.push_back(operand.at(point));
    const Wide result = kind == Constant   ? number
                        : kind == Variable ? point[number]
                        : kind == Add      ? values[0] + values[1]
                        : kind == Subtract ? values[0] - values[1]
                        : kind == Multiply ? values[0] * values[1]
                                           : meaning(static_cast<AtomKind>(number), values);
    if (result != static_cast<std::int64_t>(result)) throw Overflow();
    return static_cast<std::int64_t>(result);
  }
};

enum class Shape { Any, QuasiAffine };

class Sampler {
 public:
  explicit Sampler(unsigned seed, Shape shape = Shape::Any) : engine_(seed), shape_(shape) {}

  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }

  Point point() { return {between(-9, 9), between(-9, 9), between(-9, 9), between(-9, 9)}; }

  /// Over the first `symbols` symbols.
  Formula formula(int depth, int symbols = kSymbols) {
    if (depth == 0 || between(0, 7) == 0) {
      if (between(0, 3) == 0) return constant();
      return {Formula::Variable, between(0, symbols - 1)};
    }
    const auto any = [&] { return formula(depth - 1, symbols); };
    const auto scale = [&] { return shape_ == Shape::Any && between(0, 1) ? any() : constant(); };
    const int choice = between(0, 11);
    if (choice < 3) return {Formula::Add, 0, {any(), any()}};
    if (choice < 5) return {Formula::Subtract, 0, {any(), any()}};
    if (choice < 7) return {Formula::Multiply, 0, {any(), scale()}};
    const int atom = choice - 6;
    if (atom <= static_cast<int>(AtomKind::Mod)) return {Formula::Compound, atom, {any(), scale()}};
    if (atom <= static_cast<int>(AtomKind::Max)) return {Formula::Compound, atom, {any(), any()}};
    return {Formula::Compound, atom, {any(), any(), any()}};
  }

  Expr expr(int depth, int symbols = kSymbols) { return formula(depth, symbols).build(); }

 private:
  Formula constant() { return {Formula::Constant, between(-3, 4)}; }

  std::mt19937 engine_;
  Shape shape_;
};

inline constexpr int kBoxLow = -2;
inline constexpr int kBoxHigh = 3;

inline std::vector<Point> box() {
  std::vector<Point> points = {Point{}};
  for (int axis = 0; axis < kSymbols; ++axis) {
    std::vector<Point> longer;
    for (Point point : points) {
      for (point[axis] = kBoxLow; point[axis] <= kBoxHigh; ++point[axis]) longer.push_back(point);
    }
    points = std::move(longer);
  }
  return points;
}

}  // namespace levada::sym
