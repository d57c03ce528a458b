#include "driver/regions/footprint.hpp"

#include <algorithm>

namespace levada::driver {

using namespace ir;

Footprint::Footprint(const Outline& outline, Region region,
                     const std::map<Container, Layout>& layouts) {
  std::set<Name> parameters;
  for (const Parameter& parameter : outline.entry().parameters)
    parameters.insert(name_of(parameter));
  const auto is_known = [&](Expr extent) {
    return std::ranges::all_of(extent.symbols(),
                               [&](Symbol symbol) { return parameters.contains(name_of(symbol)); });
  };
  std::set<Name> used;
  for (const NodePtr& node : outline.nodes(region)) add_names_used(node, used);
  std::set<Container> buffers;
  for (const auto& [container, layout] : layouts) {
    if (!used.contains(container.id) || container.dtype == DType::Reference) continue;
    for (const Container origin : outline.aliasing().origins(container)) buffers.insert(origin);
  }
  for (const Container buffer : buffers) {
    const auto layout = layouts.find(buffer);
    if (layout == layouts.end()) continue;
    std::vector<Expr> shape = layout->second.shape;
    if (shape.empty() || !std::ranges::all_of(shape, is_known)) continue;
    for (Expr& extent : shape) extent = sym::max(extent, 0);
    arrays_.push_back({size_in_bytes(buffer.dtype), std::move(shape)});
  }
}

Value Footprint::formula() const {
  Value total = floating(0, DType::Float64);
  for (const auto& [item_bytes, shape] : arrays_) {
    Value bytes = floating(item_bytes, DType::Float64);
    for (const Expr& extent : shape)
      bytes = apply(Op::Multiply, {bytes, cast(index(extent), DType::Float64)});
    total = apply(Op::Add, {total, bytes});
  }
  return total;
}

double Footprint::bytes(const std::function<std::int64_t(Symbol)>& value_of) const {
  double total = 0;
  for (const auto& [item_bytes, shape] : arrays_) {
    double bytes = item_bytes;
    for (const Expr& extent : shape) bytes *= static_cast<double>(sym::evaluate(extent, value_of));
    total += bytes;
  }
  return total;
}

}  // namespace levada::driver
