#include "driver/signature.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "analysis/effects.hpp"
#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "support/error.hpp"

namespace levada::driver {
namespace {

using namespace ir;

// docs/replay.md lists these limits.
constexpr std::size_t kMostArguments = 8192;
constexpr std::size_t kMostAxes = 64;

bool is_extent_or_stride(const Parameter& parameter) {
  const auto* scalar = std::get_if<ScalarParameter>(&parameter.kind);
  return scalar != nullptr && scalar->dtype == DType::Int64 && parameter.role == Role::Data;
}

[[noreturn]] void refuse(const Parameter& parameter, std::string_view cause) {
  throw Refusal(fmt::format("the parameter {:?} {}", parameter.name, cause));
}

std::set<Container> written_by(const Program& program) {
  const std::vector<Container> written = analysis::written_parameters(program);
  return {written.begin(), written.end()};
}

Precondition in_words(const Value& condition, const std::vector<Parameter>& parameters,
                      const std::map<Symbol, std::size_t>& positions) {
  constexpr std::size_t kMostQuoted = 1000;
  const std::string text = to_string(condition).substr(0, kMostQuoted);
  std::string words;
  std::set<std::pair<std::string, std::size_t>> named;
  for (const char *next = text.data(), *end = next + text.size(); next != end;) {
    // The text form spells a symbol as `s` and its number.
    std::uint32_t number = 0;
    const auto [after, error] = std::from_chars(next + 1, end, number);
    const auto found =
        *next == 's' && error == std::errc{} ? positions.find(Symbol{number}) : positions.end();
    if (found == positions.end()) {
      words += *next++;
      continue;
    }
    words += parameters[found->second].name;
    named.emplace(parameters[found->second].name, found->second);
    next = after;
  }
  return {words, {named.begin(), named.end()}};
}

std::map<Symbol, std::size_t> positions_of_scalars(const Function& entry) {
  std::map<Symbol, std::size_t> positions;
  for (std::size_t position = 0; position < entry.parameters.size(); ++position) {
    if (const auto* scalar = std::get_if<ScalarParameter>(&entry.parameters[position].kind))
      positions.emplace(scalar->symbol, position);
  }
  return positions;
}

}  // namespace

std::vector<Argument> arguments_of(const Program& program) {
  const std::vector<Parameter>& parameters = program.functions.at(0).parameters;
  std::vector<Argument> arguments;
  for (auto next = parameters.begin(); next != parameters.end();) {
    const Parameter& parameter = *next++;
    if (parameter.role == Role::Handle) {
      refuse(parameter,
             "holds an address in the process that wrote the program, as a call of print or a "
             "random generator from outside does");
    }
    if (arguments.size() == kMostArguments)
      throw Refusal(fmt::format("the program takes more than {} arguments", kMostArguments));
    if (const auto* scalar = std::get_if<ScalarParameter>(&parameter.kind)) {
      arguments.push_back({parameter.name, scalar->dtype, std::nullopt, parameter.role});
      continue;
    }
    const auto& [container, layout, reach] = std::get<ArrayParameter>(parameter.kind);
    const std::size_t rank = layout.shape.size();
    const auto following = static_cast<std::ptrdiff_t>(2 * rank);
    if (container.dtype == DType::Reference) refuse(parameter, "holds references");
    if (rank > kMostAxes) refuse(parameter, fmt::format("has more than {} axes", kMostAxes));
    if (parameters.end() - next < following ||
        !std::all_of(next, next + following, is_extent_or_stride)) {
      refuse(parameter, "is not followed by int64 parameters for its extents and strides");
    }
    next += following;
    arguments.push_back({parameter.name, container.dtype, rank, parameter.role});
  }
  return arguments;
}

void require_forms(const Program& program) {
  const auto is_return = [](const Node& node) { return node.as<Return>(); };
  if (program.forms.empty() && any_node(program.functions.at(0).body, is_return)) {
    throw Refusal(
        "it does not say how its results are put together; save it again from its source");
  }
}

std::vector<bool> arrays_written(const Program& program) {
  const std::set<Container> written = written_by(program);
  std::vector<bool> flags;
  for (const Parameter& parameter : program.functions.at(0).parameters) {
    if (const auto* array = std::get_if<ArrayParameter>(&parameter.kind))
      flags.push_back(written.contains(array->container));
  }
  return flags;
}

std::vector<std::pair<std::size_t, std::size_t>> arrays_apart(const Program& program) {
  const Function& entry = program.functions.at(0);
  const std::set<Container> written = written_by(program);
  const std::set overlaps(entry.overlaps.begin(), entry.overlaps.end());
  std::vector<Container> earlier;
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (const Parameter& parameter : entry.parameters) {
    const auto* array = std::get_if<ArrayParameter>(&parameter.kind);
    if (array == nullptr) continue;
    const Container later = array->container;
    for (std::size_t place = 0; place < earlier.size(); ++place) {
      const Container other = earlier[place];
      if ((written.contains(later) || written.contains(other)) &&
          !overlaps.contains({other, later}) && !overlaps.contains({later, other})) {
        pairs.emplace_back(place, earlier.size());
      }
    }
    earlier.push_back(later);
  }
  return pairs;
}

std::optional<std::string> unmet_precondition(const Program& program,
                                              const std::vector<Value>& scalars) try {
  const Function& entry = program.functions.at(0);
  std::map<Symbol, Value> given;
  sym::Substitution indices;
  for (const Parameter& parameter : entry.parameters) {
    if (const auto* scalar = std::get_if<ScalarParameter>(&parameter.kind)) {
      const Value& value = scalars.at(given.size());
      given.emplace(scalar->symbol, value);
      if (const auto whole = as_expr(value)) indices.emplace(scalar->symbol, *whole);
    }
  }
  const Rewriter with_values{.expr = [&](Expr expr) { return sym::substitute(expr, indices); },
                             .value =
                                 [&](const Value& value) {
                                   const Use* used = value.as<Use>();
                                   return used ? given.at(used->symbol) : value;
                                 }};
  for (const Value& condition : entry.preconditions) {
    if (as_boolean(rewrite(condition, with_values)).value_or(true)) continue;
    const auto [words, named] = in_words(condition, entry.parameters, positions_of_scalars(entry));
    std::vector<std::string> facts;
    for (const auto& [name, position] : named) {
      const Symbol symbol = std::get<ScalarParameter>(entry.parameters[position].kind).symbol;
      facts.push_back(fmt::format("{} is {}", name, to_string(given.at(symbol))));
    }
    return fmt::format("{}{}{}", words, facts.empty() ? "" : ", but ", fmt::join(facts, " and "));
  }
  return std::nullopt;
} catch (const sym::Overflow&) {
  return std::nullopt;
}

std::vector<Precondition> preconditions_of(const Program& program) {
  const Function& entry = program.functions.at(0);
  const std::map<Symbol, std::size_t> positions = positions_of_scalars(entry);
  std::vector<Precondition> found;
  found.reserve(entry.preconditions.size());
  for (const Value& condition : entry.preconditions)
    found.push_back(in_words(condition, entry.parameters, positions));
  return found;
}

}  // namespace levada::driver
