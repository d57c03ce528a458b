#include "driver/native/nest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/cost.hpp"
#include "driver/explanation.hpp"
#include "driver/native/additions.hpp"
#include "driver/native/gain.hpp"
#include "driver/native/row_tables.hpp"
#include "driver/pipeline.hpp"
#include "driver/scaffold.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "nest_text.hpp"
#include "runtime/native/nest.h"
#include "support/error.hpp"
#include "targets/cpu/generate.hpp"

namespace levada::driver {
namespace {

using namespace ir;

/// It repays the guard, the overlap test and the call.
constexpr std::int64_t kLeastWork = 4000;
/// A loop that is vectorized needs this many times the work before it goes to threads.
constexpr std::int64_t kVectorSpeed = 5;

/// See LEVADA_TELLS_WORK.
Program telling_work(Program program, const Value& work) {
  Function& entry = program.functions.front();
  const Scaffold make(program.names);
  const Symbol asks = program.names.symbol();
  entry.parameters.push_back({"asks for work", ScalarParameter{asks, DType::Int64}});
  std::vector<NodePtr> nodes = nodes_of(entry.body);
  nodes.insert(nodes.begin(), make.node(IfElse{equal(asks, 0), make.sequence({}),
                                               make.sequence({make.node(Return{0, {work}})})}));
  entry.body = with_nodes(entry.body, std::move(nodes));
  return program;
}

/// The definition of the `levada_nest`, to follow the program's text.
std::string record_of(const NestOrder& order, int flags, const std::set<Container>& tabled,
                      const std::string& joint) {
  const std::vector<Parameter>& parameters = order.program.functions.front().parameters;
  std::string reaches;
  std::size_t scalars = parameters.size();
  for (const Parameter& parameter : parameters) {
    const auto* array = std::get_if<ArrayParameter>(&parameter.kind);
    if (array == nullptr) continue;
    reaches += array->reach == Reach::Whole ? 'w' : array->reach == Reach::Readable ? 'r' : 'a';
    if (tabled.contains(array->container)) reaches.back() += 'A' - 'a';
    scalars -= 1 + 2 * array->layout.shape.size();
  }
  return fmt::format(
      "\n{}\n{}static levada_tally tally;\n"
      "const struct levada_nest {} = {{LEVADA_NEST_VERSION, {}, entry, \"{}\", {}, {}, "
      "&tally, LAUNCH}};\n",
      codegen::kNestText, joint, order.name, flags, reaches, scalars, c_literal(order.place));
}

std::string cause_to_decline(const NestOrder& order, const Gain& gain) {
  if (gain.is_reshaped) return {};
  if (!gain.has_threads) return "the optimizer finds nothing that clang does not";
  if (order.has_survey && !gain.has_costly_body && !gain.repeats)
    return "threads would gain less than it costs to check its indices";
  return {};
}

}  // namespace

NestCode compile_nest(const NestOrder& order) {
  Version usual;
  const transform::Settings settings{order.reorder, &usual.by_passes};
  const Program normal = normalize(order.program, settings);
  usual.program = specialize(normal, settings, Products::Generated);
  if (any_node(usual.program.functions.front().body,
               [](const Node& node) { return node.as<Product>(); }))
    throw InternalError("the lean runtime has no matrix product");
  NestCode code{usual.program, describe(usual.program, usual.by_passes, false)};
  const Gain gain = gain_of(order.program, usual.program, usual.by_passes, order.may_alone_reorder);
  const Additions additions(order, normal, usual);
  code.remarks.insert(code.remarks.end(), additions.remarks().begin(), additions.remarks().end());

  std::optional<std::int64_t> least_work = 0;
  if (!order.is_survey && !order.is_miniature) {
    code.cause = cause_to_decline(order, gain);
    if (!code.cause.empty() && !additions.has_any()) return code;
    least_work = gain.is_reshaped ? kLeastWork
                                  : machine::capacities().least_threaded_work *
                                        (gain.has_scalar_loop ? 1 : kVectorSpeed);
    code.needs_threads = !gain.is_reshaped && !additions.has_any();
    code.is_minor = code.needs_threads && !gain.has_costly_body;
    code.least_work = additions.has_any() ? kLeastWork : *least_work;
    if (!std::exchange(code.cause, {}).empty()) least_work.reset();
  }
  code.needs_threads |= order.serves_threads;
  const bool uses_threads = gain.has_threads || code.needs_threads || additions.has_any();
  const int flags = LEVADA_TELLS_WORK | (uses_threads ? LEVADA_USES_THREADS : 0) |
                    (code.needs_threads ? LEVADA_NEEDS_THREADS : 0) |
                    (order.is_miniature ? LEVADA_ALWAYS_PACKS : 0);
  const Value work = analysis::work_of(order.program.functions.front().body);
  // The full runtime takes its arrays by strides.
  const std::set<Container> tabled =
      additions.has_any() ? std::set<Container>{} : use_row_tables(usual.program);
  code.units.push_back(cpu::generate(telling_work(usual.program, work)).text +
                       record_of(order, flags, tabled, additions.joint(least_work)));
  code.units.insert(code.units.end(), additions.units().begin(), additions.units().end());
  return code;
}

std::string c_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char byte : text) {
    const bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?';
    literal += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return literal + '"';
}

}  // namespace levada::driver
