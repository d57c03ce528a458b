#include "driver/native_tools/recording.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "driver/executable.hpp"
#include "driver/explanation.hpp"
#include "ir/json.hpp"
#include "ir/walk.hpp"

namespace levada::driver {
namespace {

using namespace ir;

/// A nest returns only scalars.
std::vector<Form> forms_of(const Function& entry) {
  std::vector<Form> forms;
  for_each_node(entry.body, [&](const NodePtr& node) {
    const auto* exit = node->as<Return>();
    if (exit == nullptr) return;
    if (forms.size() <= exit->form) forms.resize(exit->form + 1, Form{Form::Kind::Tuple});
    std::vector<Form>& items = forms[exit->form].items = {};
    for (const Operand& operand : exit->operands)
      items.push_back({Form::Kind::Scalar, std::get<Value>(operand).dtype()});
  });
  return forms;
}

}  // namespace

Program with_absolute_paths(Program program) {
  for (std::string& file : program.files) {
    if (!file.empty()) file = std::filesystem::absolute(file);
  }
  return program;
}

std::string description_for_profile(const Version& version, const std::string& target,
                                    Location location) {
  using nlohmann::json;
  const Program& program = version.program;
  const auto place = [&](Location at) {
    return json::array({at.file < program.files.size() ? program.files[at.file] : "", at.line});
  };
  json remarks = json::array();
  json fusions = json::array();
  for (const transform::Remark& remark : describe(program, version.by_passes, target != kCpu)) {
    remarks.emplace_back(place(remark.location)).push_back(remark.text);
    if (remark.fused_into)
      fusions.push_back(json::array({place(remark.location), place(*remark.fused_into)}));
  }
  const json description{{"name", program.functions.front().name},
                         {"target", target},
                         {"lines", json::array({place(location)})},
                         {"stored", to_json(program)},
                         {"remarks", remarks},
                         {"fusions", fusions}};
  return description.dump(-1, ' ', false, json::error_handler_t::replace);
}

Instrumented instrumented_nest(Program normal, runtime::capture::Scope scope,
                               std::uint32_t first_line) {
  normal.forms = forms_of(normal.functions.front());
  return instrument_for_capture(with_absolute_paths(std::move(normal)), scope, first_line, {});
}

}  // namespace levada::driver
