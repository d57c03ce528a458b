#include "levada/program.hpp"

#include <fmt/format.h>

#include "driver/scheduling.hpp"
#include "interface/arguments.hpp"
#include "interface/results.hpp"
#include "interface/running.hpp"
#include "ir/json.hpp"
#include "ir/json_format.hpp"
#include "support/files.hpp"

namespace levada {

struct Program::State {
  ir::Program program;
};

struct CompiledProgram::State {
  State(const ir::Program& stored, const std::string& target) : program(stored), signature(stored) {
    interface::require_plain_results(program);
    // First, so that a wrong name is called that.
    if (target != driver::kCpu) runtime::device::Gpu::open(target);
    executable = driver::load(driver::scheduled_for(program, target), true, target);
    result_cells = std::max(result_cells, executable.source.result_cells);
    // The optimizer may have removed the `Return` that a form was written for.
    for (const ir::Form& form : program.forms)
      result_cells = std::max(result_cells, interface::cells_of(form));
  }

  ir::Program program;
  interface::Signature signature;
  driver::Executable executable;
  std::size_t result_cells = LEVADA_MAX_FAILURE_VALUES;
};

Program Program::load(const std::filesystem::path& path) {
  const File file = File::open(path);
  try {
    if (std::cmp_greater(file.status().st_size, ir::stored::kMostBytes))
      throw Refusal(fmt::format("it is larger than {} MiB", ir::stored::kMostBytes >> 20));
    return Program(std::make_shared<const State>(State{ir::from_json(file.contents())}));
  } catch (const Refusal& refusal) {
    throw Refusal(fmt::format("{}: {}", path.native(), refusal.what()));
  }
}

CompiledProgram Program::compile(const std::string& target) const try {
  return CompiledProgram(std::make_shared<const CompiledProgram::State>(state_->program, target));
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  throw Refusal(fmt::format("cannot compile the program: {}", error.what()));
}

const std::vector<Parameter>& CompiledProgram::parameters() const {
  return state_->signature.parameters();
}

Value CompiledProgram::call(const std::vector<Value>& arguments) const {
  const auto& [program, signature, executable, result_cells] = *state_;
  const interface::Inputs inputs = signature.convert(arguments);
  std::vector<levada_cell> cells(result_cells);
  const auto [status, error] = interface::run(executable, inputs.cells.data(), cells.data());
  // Taken even after an error, since that is what releases the operands.
  Value result;
  if (status >= 0)
    result = interface::take_result(program.forms.at(status), cells.data(), inputs.arrays);
  if (error) std::rethrow_exception(error);
  if (status >= 0) return result;

  if (status == LEVADA_DECLINED)
    throw std::invalid_argument(interface::objection_to(inputs, program));
  if (status == LEVADA_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status == LEVADA_TOO_DEEP)
    throw Raised("RecursionError: the thread's stack is used up", "RecursionError", "", 0);
  if (status > LEVADA_FIRST_FAILURE) throw InternalError("compiled code stopped for no cause");
  throw interface::raised_at(executable.source.failures.at(LEVADA_FIRST_FAILURE - status),
                             cells.data());
}

}  // namespace levada
