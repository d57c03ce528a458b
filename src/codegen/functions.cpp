#include "codegen/functions.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "abi_text.hpp"
#include "analysis/effects.hpp"
#include "codegen/memory.hpp"
#include "codegen/statements.hpp"
#include "codegen/values.hpp"
#include "ir/walk.hpp"
#include "runtime/abi.h"
#include "support/overloaded.hpp"

// A function of the program takes `runtime`, the cells for a failure's values and those for its
// results, then the parts of each scalar parameter, and the owner and address of each array.
namespace levada::codegen {
namespace {

using ir::DType;

template <class Kind>
void for_each(const ir::Function& function, const std::function<void(const Kind&)>& visit) {
  ir::for_each_node(function.body, [&](const ir::NodePtr& node) {
    if (const Kind* found = node->as<Kind>()) visit(*found);
  });
}

std::size_t most_results(const ir::Function& function) {
  std::size_t most = 0;
  for_each<ir::Return>(
      function, [&](const ir::Return& exit) { most = std::max(most, exit.operands.size()); });
  return most;
}

/// `start` and the functions that it calls, directly or not.
std::set<std::uint32_t> reachable_from(const ir::Program& program, std::uint32_t start) {
  std::set<std::uint32_t> reached{start};
  for (std::vector<std::uint32_t> pending{start}; !pending.empty();) {
    const ir::Function& function = program.functions[pending.back()];
    pending.pop_back();
    for_each<ir::Call>(function, [&](const ir::Call& call) {
      if (reached.insert(call.function).second) pending.push_back(call.function);
    });
  }
  return reached;
}

std::set<ir::Container> unaliased_containers(const ir::Function& function) {
  std::set<ir::Container> found;
  for (const ir::Parameter& parameter : function.parameters) {
    if (const auto* array = std::get_if<ir::ArrayParameter>(&parameter.kind)) {
      found.insert(array->container);
    }
  }
  // A run-time array may be whatever a reference has been made to, here or by the caller.
  const bool opens =
      ir::any_node(function.body, [](const ir::Node& node) { return node.as<ir::Open>(); });
  const auto holds_references = [](ir::Container array) { return array.dtype == DType::Reference; };
  if (opens && std::ranges::any_of(found, holds_references)) found.clear();
  for_each<ir::Allocate>(function, [&](const ir::Allocate& sink) { found.insert(sink.container); });
  ir::for_each_node(function.body, [&](const ir::NodePtr& node) {
    if (opens && (node->as<ir::Point>() || node->as<ir::Call>()))
      analysis::for_each_address_taken(*node, [&](ir::Container taken) { found.erase(taken); });
  });
  for_each<ir::Alias>(function, [&](const ir::Alias& sink) {
    found.erase(sink.source.container);
    found.erase(sink.container);
  });
  for (const auto& [first, second] : function.overlaps) {
    found.erase(first);
    found.erase(second);
  }
  return found;
}

void append_parts(std::vector<std::string>& arguments, const Scalar& value) {
  arguments.push_back(value.real);
  if (ir::is_complex(value.dtype)) arguments.push_back(value.imag);
}

/// Brings the parameters into scope, and returns their declarations.
std::vector<std::string> define_parameters(Printer& printer, const ir::Function& function) {
  std::vector<std::string> declarations = {"const levada_runtime* runtime", "levada_cell* failure",
                                           "levada_cell* results"};
  const auto declare = [&](std::string_view prefix, std::string_view type) {
    Variable variable = printer.out.variable(prefix, type);
    declarations.push_back(fmt::format("{} {}", type, variable.name));
    return variable;
  };
  Scope& scope = printer.scopes.back();
  for (const ir::Parameter& parameter : function.parameters) {
    match(
        parameter.kind,
        [&](const ir::ScalarParameter& scalar) {
          Parts parts{declare("s", value_type(scalar.dtype))};
          if (ir::is_complex(scalar.dtype)) parts.imag = declare("s", value_type(scalar.dtype));
          scope.symbols.emplace(scalar.symbol, std::move(parts));
        },
        [&](const ir::ArrayParameter& array) {
          const Variable owner = declare("owner", "levada_owner");
          const Variable data = declare("a", data_pointer_type(printer, array.container));
          scope.containers.emplace(array.container, Storage{.data = {data},
                                                            .owner = owner,
                                                            .borrows_owner = true,
                                                            .strides = array.layout.strides});
        });
  }
  return declarations;
}

void print_function(Printer& printer, std::uint32_t index) {
  const ir::Function& function = printer.program.functions[index];
  printer.function = index;
  printer.unaliased = unaliased_containers(function);
  printer.often_small = often_small_arrays(function);
  printer.scopes.assign(1, {});
  printer.out.begin_function();
  // Inlined into `levada_main`, the entry would lose what `restrict` says of its parameters.
  const std::string signature =
      fmt::format("{}int function{}({})", index == 0 ? "__attribute__((noinline)) " : "", index,
                  fmt::join(define_parameters(printer, function), ", "));
  if (index == 0 && printer.target.prologue) printer.target.prologue(printer, function);
  print_body(printer, function.body);
  printer.definitions.push_back({.signature = signature, .body = printer.out.end_function().text});
}

void print_entry(Printer& printer) {
  const ir::Function& function = printer.program.functions[0];
  printer.scopes.assign(1, {});
  printer.out.begin_function();
  std::vector<std::string> arguments = {"runtime", "results", "results"};
  for (std::size_t n = 0; n < function.parameters.size(); ++n) {
    const std::string cell = fmt::format("arguments[{}]", n);
    if (const auto* scalar = std::get_if<ir::ScalarParameter>(&function.parameters[n].kind)) {
      const Parts parts = declare_parts(printer, "s", cell_contents(cell, scalar->dtype));
      append_parts(arguments, read_parts(printer, parts, scalar->dtype));
      printer.scopes.back().symbols.emplace(scalar->symbol, parts);
    } else {
      arguments.insert(arguments.end(), {cell + ".reference.owner", cell + ".reference.address"});
    }
  }
  for (const ir::Value& precondition : function.preconditions) {
    printer.out.leave_if("!" + Graph(printer).value(precondition).real, "LEVADA_DECLINED");
  }
  // With no room for results, the caller asks only whether the preconditions hold.
  printer.out.leave_if("!results", "0");
  printer.out.line("status = function0({});", fmt::join(arguments, ", "));
  printer.definitions.push_back(
      {.signature = "int levada_main(const levada_runtime* runtime, const levada_cell* arguments, "
                    "levada_cell* results)",
       .body = printer.out.end_function().text,
       .is_exported = true});
}

}  // namespace

CSource print_program(const ir::Program& program, const Target& target) {
  Printer printer(program, target);
  for (const std::uint32_t index : reachable_from(program, 0)) print_function(printer, index);
  print_entry(printer);
  const ir::Function& entry = program.functions[0];
  const DealtText functions = deal_into_parts(printer.definitions, target.most_parts);
  return {.text = fmt::format("{}{}\n{}\n{}", kAbiText, target.header, printer.prelude.text(),
                              functions.text),
          .parts = functions.parts,
          .failures = std::move(printer.failures),
          .argument_cells = entry.parameters.size(),
          .result_cells = std::max<std::size_t>(most_results(entry), LEVADA_MAX_FAILURE_VALUES)};
}

void print(Printer& printer, const ir::Call& call) {
  if (reachable_from(printer.program, call.function).contains(printer.function)) {
    printer.out.leave_if("runtime->stack_is_low()", "LEVADA_TOO_DEEP");
    poll_interrupt(printer);
  }
  const std::string cells = printer.out.fresh_name("returned");
  printer.out.line("levada_cell {}[{}];", cells, std::max<std::size_t>(call.results.size(), 1));
  std::vector<std::string> arguments = {"runtime", "failure", cells};
  Graph graph(printer);
  for (const ir::Operand& operand : call.arguments) {
    match(
        operand, [&](const ir::Value& value) { append_parts(arguments, graph.value(value)); },
        [&](const ir::Memlet& memlet) {
          const Reference reference = reference_to(printer, memlet);
          arguments.insert(arguments.end(), {reference.owner, "(void*)" + reference.address});
        });
  }
  printer.out.call_or_leave(
      fmt::format("function{}({})", call.function, fmt::join(arguments, ", ")));
  for (std::size_t n = 0; n < call.results.size(); ++n) {
    const ir::Memlet target{call.results[n], {}};
    const std::string cell = fmt::format("{}[{}]", cells, n);
    if (target.container.dtype == DType::Reference) {
      store_reference(printer, target, {cell + ".reference.owner", cell + ".reference.address"});
    } else {
      store(printer, target, cell_contents(cell, target.container.dtype));
    }
  }
}

void print(Printer& printer, const ir::Routine& routine) {
  const auto c_type = [](DType dtype) {
    return fmt::format("{}{}", value_type(dtype), ir::is_complex(dtype) ? " _Complex" : "");
  };
  printer.out.line("if (*runtime->holds_team) runtime->dismiss_team(runtime);");
  Graph graph(printer);
  std::vector<std::string> types;
  std::vector<std::string> arguments;
  for (const ir::Operand& operand : routine.arguments) {
    match(
        operand,
        [&](const ir::Value& value) {
          const Scalar parts = graph.value(value);
          types.push_back(c_type(value.dtype()));
          arguments.push_back(ir::is_complex(value.dtype())
                                  ? fmt::format("({}){{__builtin_complex({}, {})}}", types.back(),
                                                parts.real, parts.imag)
                                  : parts.real);
        },
        [&](const ir::Memlet& memlet) {
          types.emplace_back("void*");
          arguments.push_back(address_of(printer, memlet));
        });
  }
  const std::string result_type = routine.result ? c_type(routine.result->dtype) : "void";
  const std::string call =
      fmt::format("(({} (*)({})){})({})", result_type, fmt::join(types, ", "),
                  graph.value(routine.address).real, fmt::join(arguments, ", "));
  if (!routine.result) return printer.out.line("{};", call);
  const std::string result = printer.out.declare("t", result_type, call).name;
  store(printer, {*routine.result, {}},
        {routine.result->dtype, "__real__ " + result, "__imag__ " + result});
}

void print(Printer& printer, const ir::Return& exit) {
  Graph graph(printer);
  for (std::size_t n = 0; n < exit.operands.size(); ++n) {
    const std::string cell = fmt::format("results[{}]", n);
    match(
        exit.operands[n],
        [&](const ir::Value& value) { write_cell(printer, cell, graph.value(value)); },
        [&](const ir::Memlet& memlet) {
          const Reference reference = reference_to(printer, memlet);
          printer.out.line("runtime->retain({});", reference.owner);
          printer.out.line("{}.reference = (levada_reference){{{}, {}}};", cell, reference.owner,
                           reference.address);
        });
  }
  printer.out.leave(fmt::to_string(exit.form));
}

}  // namespace levada::codegen
