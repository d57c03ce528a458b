#include "codegen/writer.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace levada::codegen {

void Writer::begin_function() { functions_.emplace_back(); }

Writer::Body Writer::end_function() {
  // Holds live in an array so that they cost the loops no registers, and each way out no code.
  const std::size_t holds = functions_.back().holds;
  std::string start = "  int status = 0;\n";
  functions_.back().body.text += "leave:\n";
  if (holds > 0) {
    start += fmt::format("  levada_owner held[{}] = {{0}};\n", holds);
    line("for (int n = 0; n < {}; ++n) if (held[n]) runtime->release(held[n]);", holds);
  }
  line("return status;");
  Body body = std::move(functions_.back().body);
  functions_.pop_back();
  body.text.insert(0, start);
  return body;
}

std::string Writer::end_bare_function() {
  std::string text = std::move(functions_.back().body.text);
  functions_.pop_back();
  return text;
}

void Writer::append(std::string_view text) {
  Function& function = functions_.back();
  function.body.text.append(2 * function.indent, ' ').append(text).push_back('\n');
}

void Writer::open(std::string_view header) {
  line("{}{}{{", header, header.empty() ? "" : " ");
  ++functions_.back().indent;
}

void Writer::close() {
  --functions_.back().indent;
  append("}");
}

void Writer::leave(std::string_view status) { line("status = {}; goto leave;", status); }

void Writer::leave_if(std::string_view condition, std::string_view status) {
  line("if (__builtin_expect({}, 0)) {{ status = {}; goto leave; }}", condition, status);
}

void Writer::call_or_leave(std::string_view call) {
  const std::string outcome = declare("t", "int", call).name;
  leave_if(outcome + " < 0", outcome);
}

std::string Writer::fresh_name(std::string_view prefix) {
  return fmt::format("{}{}", prefix, names_++);
}

Variable Writer::variable(std::string_view prefix, std::string_view type) {
  const std::string name = fresh_name(prefix);
  return {name, std::string(type), functions_.size(), name};
}

Variable Writer::declare(std::string_view prefix, std::string_view type, std::string_view initial) {
  Variable declared = variable(prefix, type);
  line("{} {} = {};", type, declared.name, initial);
  return declared;
}

Variable Writer::hold() {
  Variable owner = variable("owner", "levada_owner");
  owner.place = fmt::format("held[{}]", functions_.back().holds++);
  return owner;
}

std::string Writer::read(const Variable& variable) {
  if (variable.depth == functions_.size()) return variable.place;
  std::vector<Variable>& captured = functions_.back().body.captured;
  if (std::ranges::find(captured, variable.name, &Variable::name) == captured.end()) {
    captured.push_back(variable);
  }
  return variable.name;
}

std::string Writer::write(const Variable& variable) const {
  if (variable.depth != functions_.size()) {
    throw InternalError("a threaded loop changes a register or a hold that is defined outside it");
  }
  return variable.place;
}

}  // namespace levada::codegen
