#include "llvm/backend/bitcode.hpp"

#include <map>

#include "llvm/backend/isolation.hpp"

namespace fs = std::filesystem;

namespace levada::backend {
namespace {

using Command = std::vector<std::string>;

/// clang's inner command line, which no configuration file or variable adds to.
Command command_for(const std::string& clang, const exchange::Order& order) {
  const exchange::Processor& processor = order.processor;
  Command command{
      clang, "-cc1", "-triple", processor.triple, "-emit-llvm-bc", "-std=gnu11", "-w",
      "-fgnuc-version=4.2.1", "-O2", "-vectorize-loops", "-vectorize-slp", "-fopenmp-simd",
      "-mrelocation-model", "pic", "-pic-level", "2", "-funwind-tables=2", "-disable-free",
      "-disable-llvm-verifier", "-discard-value-names",
      // As in `cpu::compiler_flags`.
      "-fwrapv", "-relaxed-aliasing", order.contracts ? "-ffp-contract=fast" : "-ffp-contract=off",
      // What clang knows of math functions, it uses to call others in their place.
      order.exact_math ? "-fno-builtin" : "-fveclib=libmvec",
      "-mprefer-vector-width=" + std::to_string(8 * processor.vector_bytes)};
  if (!processor.cpu.empty()) command.insert(command.end(), {"-target-cpu", processor.cpu});
  if (!processor.tune.empty()) command.insert(command.end(), {"-tune-cpu", processor.tune});
  std::istringstream features(processor.features);
  for (std::string feature; std::getline(features, feature, ',');)
    command.insert(command.end(), {"-target-feature", feature});
  command.insert(command.end(), {"-x", "c"});
  return command;
}

/// Starting clang takes as long as compiling a small nest, so one run takes them all.
void compile_together(const fs::path& folder, const Command& start,
                      std::span<exchange::Answer* const> answers) {
  Command command = start;
  for (const exchange::Answer* answer : answers) {
    for (const std::string& unit : answer->units) command.push_back(folder / (unit + ".c"));
  }
  const std::optional<std::string> failure = run_isolated(command);
  if (!failure) return;
  if (answers.size() == 1) {
    *answers[0] = {};
    answers[0]->cause = "the compilation of its optimized code " + *failure;
    return;
  }
  for (std::size_t n = 0; n < answers.size(); ++n)
    compile_together(folder, start, answers.subspan(n, 1));
}

}  // namespace

void compile_units(const fs::path& folder, const exchange::Request& request,
                   std::span<exchange::Answer> answers) {
  std::map<Command, std::vector<exchange::Answer*>> groups;
  for (std::size_t n = 0; n < answers.size(); ++n) {
    if (answers[n].cause.empty())
      groups[command_for(request.clang, request.orders[n])].push_back(&answers[n]);
  }
  for (const auto& [command, members] : groups) compile_together(folder, command, members);
}

}  // namespace levada::backend
