#include "llvm/backend/budget.hpp"

#include <algorithm>

namespace levada::backend {
namespace {

// In milliseconds, as measured with clang 19 at -O3 on one core of Zen 3. Only their ratios count.
constexpr double kToStartClang = 50;
constexpr double kForAnInstruction = 0.12;
constexpr double kForAByteOfC = 1 / 200.0;
constexpr double kForTheSmallestNest = 50;
/// What one command builds is small, so nobody waits long for it.
constexpr double kLeastForAProgram = 2000;

// As `driver::typical_work` counts.
constexpr double kTwoLoopsDeep = 1e6;
constexpr double kThreeLoopsDeep = 1e9;

double budget_of(const exchange::Request& request) {
  const double clangs_own =
      kToStartClang + kForAnInstruction * static_cast<double>(request.instructions);
  return std::max(clangs_own, request.is_linked_now ? kLeastForAProgram : 0) - kToStartClang;
}

}  // namespace

Budget::Budget(const exchange::Request& request)
    : is_unlimited_(request.is_miniature || request.instrument || request.target != "cpu"),
      has_main_(request.has_main),
      left_(budget_of(request)) {}

// A function's time goes mostly to its deepest nest. Few files of a project have `main`, and one
// that has may be all of the program.
bool Budget::is_entitled(const Nest& nest, bool is_minor) const {
  if (is_unlimited_ || nest.typical_work >= kThreeLoopsDeep) return true;
  if (is_minor && nest.typical_work < kTwoLoopsDeep) return false;
  return has_main_ || !served_.contains(nest.function);
}

bool Budget::may_admit(const Nest& nest) const {
  return left_ >= kForTheSmallestNest || is_entitled(nest, false);
}

bool Budget::admit(const Nest& nest, bool is_minor, std::int64_t c_bytes) {
  const double cost = kForAByteOfC * static_cast<double>(c_bytes);
  if (cost > left_ && !is_entitled(nest, is_minor)) return false;
  left_ -= cost;
  served_.insert(nest.function);
  return true;
}

}  // namespace levada::backend
