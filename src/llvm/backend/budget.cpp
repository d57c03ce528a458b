#include "llvm/backend/budget.hpp"

#include <algorithm>
#include <utility>

namespace levada::backend {
namespace {

// In milliseconds, as measured with clang 19 at -O3 on one core of Zen 5. Only their ratios count.
constexpr double kToStartClang = 50;
constexpr double kForAnInstruction = 0.12;
constexpr double kForAByteOfC = 1 / 230.0;
/// Three small nests, so that a file of a few kernels keeps them.
constexpr double kLeastBudget = 170;
/// Few files of a project have `main`, and one that has may be all of the program.
constexpr double kLeastBudgetWithMain = 2000;

}  // namespace

void keep_to_budget(const exchange::Request& request, std::span<exchange::Answer> answers) {
  const auto cost_of = [&](std::size_t n) {
    const bool has_survey = n + 1 < answers.size() && request.orders[n + 1].is_survey;
    return kForAByteOfC *
           static_cast<double>(answers[n].c_bytes + (has_survey ? answers[n + 1].c_bytes : 0));
  };
  const double clangs_own =
      kToStartClang + kForAnInstruction * static_cast<double>(request.instructions);
  double left =
      std::max(clangs_own, request.has_main ? kLeastBudgetWithMain : kLeastBudget) - kToStartClang;

  std::vector<std::size_t> minor;
  for (std::size_t n = 0; n < answers.size(); ++n) {
    if (!answers[n].cause.empty() || request.orders[n].is_survey) continue;
    if (answers[n].is_minor) {
      minor.push_back(n);
    } else {
      left -= cost_of(n);
    }
  }
  std::ranges::stable_sort(minor, std::greater{},
                           [&](std::size_t n) { return answers[n].typical_work; });
  for (const std::size_t n : minor) {
    if (std::exchange(left, left - cost_of(n)) > 0) continue;
    answers[n].cause =
        "it would gain only threads, and other loops of this file have taken the time to compile";
    if (n + 1 < answers.size() && request.orders[n + 1].is_survey)
      answers[n + 1].cause = answers[n].cause;
  }
}

}  // namespace levada::backend
