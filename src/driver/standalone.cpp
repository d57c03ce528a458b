#include "driver/standalone.hpp"

#include "abi_text.hpp"
#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"
#include "driver/pipeline.hpp"
#include "driver/scaffold.hpp"
#include "driver/scheduling.hpp"
#include "ir/walk.hpp"
#include "library/product.hpp"
#include "library/sparse_product.hpp"

namespace levada::driver {
namespace {

using namespace ir;

Program with_loops_for_products(Program program) {
  const auto expand = [&](const NodePtr& node) {
    if (const auto* product = node->as<Product>(); product && is_complex(product->result.dtype()))
      return library::expand_product(*node, program.names);
    if (!node->as<SparseProduct>()) return node;
    const std::vector<NodePtr> loops = library::expand_sparse_product(
        *node, std::nullopt, library::SparseLoops::ForThreads, program.names);
    return make_node(program.names.node(), node->location, Sequence{loops});
  };
  for (Function& function : program.functions) function.body = replace_nodes(function.body, expand);
  return program;
}

}  // namespace

std::string_view abi_text() { return codegen::kAbiText; }

Program for_library(Program program, bool reorder) {
  if (scheduling_of(program) == Scheduling::None) {
    const transform::Settings settings{.reorder = reorder};
    program =
        specialize(with_loops_for_products(normalize(std::move(program), settings)), settings);
  }
  // Again, since the passes may have found complex products in loops.
  return with_loops_for_products(std::move(program));
}

Program precondition_finder(const Program& program) {
  const Function& entry = program.functions.at(0);
  Program finder{{}, program.files, program.names};
  const Scaffold make(finder.names);
  std::vector<NodePtr> body;
  const auto answer = [&] {
    return make.node(Return{static_cast<std::uint32_t>(body.size()), {}});
  };
  for (const Value& condition : entry.preconditions)
    body.push_back(make.node(IfElse{condition, make.sequence({}), make.sequence({answer()})}));
  body.push_back(answer());
  finder.functions.push_back({entry.name, entry.parameters, {}, {}, make.sequence(body)});
  return finder;
}

std::vector<std::pair<std::string, Location>> routine_calls(const Program& program) {
  std::vector<std::pair<std::string, Location>> calls;
  for (const Function& function : program.functions) {
    for_each_node(function.body, [&](const NodePtr& node) {
      if (const auto* routine = node->as<Routine>())
        calls.emplace_back(routine->name, node->location);
    });
  }
  return calls;
}

std::vector<std::optional<Location>> first_writes(const Program& program) {
  const Function& entry = program.functions.at(0);
  const analysis::Aliasing aliasing(entry);
  std::map<Container, Location> places;
  for_each_node(entry.body, [&](const NodePtr& node) {
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      if (!access.writes) return;
      for (const Container origin : aliasing.origins(access.container))
        places.emplace(origin, node->location);
    });
  });
  std::vector<std::optional<Location>> found;
  for (const Parameter& parameter : entry.parameters) {
    const auto* array = std::get_if<ArrayParameter>(&parameter.kind);
    if (array == nullptr) continue;
    const auto place = places.find(array->container);
    found.push_back(place == places.end() ? std::nullopt : std::optional(place->second));
  }
  return found;
}

}  // namespace levada::driver
