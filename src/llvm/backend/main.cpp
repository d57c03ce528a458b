// Optimizes and compiles the loop nests that the plugin has lifted from one file.
// Usage: backend FOLDER

#include <fmt/core.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <tuple>

#include "driver/native/gain.hpp"
#include "driver/native/nest.hpp"
#include "ir/json.hpp"
#include "ir/text.hpp"
#include "llvm/backend/bitcode.hpp"
#include "llvm/backend/budget.hpp"
#include "llvm/backend/isolation.hpp"
#include "llvm/exchange.hpp"
#include "machine/capacities.hpp"
#include "machine/foreign.hpp"

namespace fs = std::filesystem;

namespace levada::backend {
namespace {

using exchange::Answer;
using exchange::Request;

/// Writes one of a nest's files for people, if they have asked for them.
void keep(const Request& request, std::size_t number, const std::string& ending,
          const std::function<std::string()>& text) {
  const auto folder = environment_variable(variables::kKeepNests);
  if (!folder) return;
  fs::create_directories(*folder);
  const fs::path source = fs::path(request.source).filename();
  replace_file(fs::path(*folder) / fmt::format("{}.{}.{}", source.native(), number, ending),
               text());
}

/// It sets the machine of this process for good.
Answer optimize(const fs::path& folder, const Request& request, std::size_t number,
                bool serves_threads) {
  const exchange::Order& order = request.orders[number];
  machine::plan_for(machine::Foreign{order.processor.vector_bytes, order.processor.has_fma,
                                     !order.exact_math, order.processor.is_this_machine});
  machine::plan_for_miniature(request.is_miniature);
  keep(request, number, "json", [&] { return order.program; });
  const ir::Program program = ir::from_json(order.program);
  keep(request, number, "lifted", [&] { return order.place + '\n' + to_string(program); });

  const driver::NestCode code =
      driver::compile_nest({.program = program,
                            .name = exchange::nest_name(number),
                            .place = order.place,
                            .target = order.is_survey ? "cpu" : request.target,
                            .instrument = request.instrument && !order.is_survey,
                            .library_folder = fs::read_symlink("/proc/self/exe").parent_path(),
                            .reorder = order.reorder || request.reorder,
                            .may_alone_reorder = request.reorder,
                            .is_survey = order.is_survey,
                            .serves_threads = serves_threads,
                            .has_survey = order.has_survey,
                            .is_miniature = request.is_miniature});
  keep(request, number, "optimized", [&] { return to_string(code.optimized); });

  Answer answer{code.cause, {}, 0, code.least_work, code.needs_threads, code.is_minor, {}};
  for (const std::string& text : code.units) {
    answer.c_bytes += std::ssize(text);
    const std::size_t unit = answer.units.size();
    keep(request, number, unit == 0 ? "c" : fmt::format("{}.c", unit), [&] { return text; });
    replace_file(folder / (answer.units.emplace_back(fmt::format("{}-{}", number, unit)) + ".c"),
                 text);
  }
  // The copies that passes make of a loop all have its line.
  std::set<std::tuple<std::uint32_t, std::uint32_t, std::string>> said;
  for (const transform::Remark& remark : code.remarks) {
    const auto& [file, line, site] = remark.location;
    if (request.wants_remarks && file < program.files.size() &&
        said.emplace(file, line, remark.text).second)
      answer.remarks.push_back({program.files[file], line, remark.text});
  }
  return answer;
}

Answer declined(std::string cause) {
  Answer answer;
  answer.cause = std::move(cause);
  return answer;
}

/// A fault costs only the nest that has it.
Answer optimize_apart(const fs::path& folder, const Request& request, std::size_t number,
                      bool serves_threads = false) {
  const fs::path file = folder / "answer";
  const std::optional<std::string> failure = run_isolated([&] {
    try {
      exchange::write(file, optimize(folder, request, number, serves_threads));
    } catch (const std::exception& error) {
      const std::string_view why = error.what();
      exchange::write(
          file, declined(fmt::format("the optimizer failed: {}", why.substr(0, why.find('\n')))));
    }
  });
  return failure ? declined("the optimizer " + *failure) : exchange::read<Answer>(file);
}

/// The nests, without their surveys, by their numbers. Those with the most work come first.
std::vector<std::pair<std::size_t, Budget::Nest>> ranked(const Request& request) {
  std::vector<std::pair<std::size_t, Budget::Nest>> nests;
  for (std::size_t number = 0; number < request.orders.size(); ++number) {
    const exchange::Order& order = request.orders[number];
    if (order.is_survey) continue;
    double work = 0;
    try {
      work = driver::typical_work(ir::from_json(order.program).functions.front().body);
    } catch (const Refusal&) {  // Its turn will report that.
    }
    nests.push_back({number, {order.function, work}});
  }
  std::ranges::stable_sort(nests, std::greater{},
                           [](auto& nest) { return nest.second.typical_work; });
  return nests;
}

void serve(const fs::path& folder) {
  const auto request = exchange::read<Request>(folder / exchange::kRequestFile);
  const Answer not_worth =
      declined("it is not worth its time to compile, beside the rest of this file");
  std::vector<Answer> answers(request.orders.size(), not_worth);
  Budget budget(request);
  for (const auto& [number, nest] : ranked(request)) {
    if (!budget.may_admit(nest)) continue;
    const bool has_survey = request.orders[number].has_survey;
    Answer answer = optimize_apart(folder, request, number);
    Answer survey;
    if (answer.cause.empty() && has_survey)
      survey = optimize_apart(folder, request, number + 1, answer.needs_threads);
    if (!answer.cause.empty() || !survey.cause.empty()) {
      answers[number] = answer.cause.empty() ? survey : answer;
    } else if (budget.admit(nest, answer.is_minor, answer.c_bytes + survey.c_bytes)) {
      answers[number] = answer;
      if (has_survey) answers.at(number + 1) = survey;
    }
  }
  compile_units(folder, request, answers);
  exchange::write(folder / exchange::kAnswersFile, answers);
}

}  // namespace
}  // namespace levada::backend

int main(int argc, char** argv) try {
  if (argc != 2) throw levada::Refusal("this program is run by levada-cc and levada-c++");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  levada::backend::serve(argv[1]);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
