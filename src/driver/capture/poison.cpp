#include "driver/capture/poison.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "analysis/aliasing.hpp"
#include "driver/regions/outline.hpp"
#include "ir/walk.hpp"
#include "runtime/capture/plan.hpp"
#include "transform/editing.hpp"

namespace levada::driver {
namespace {

using namespace ir;

/// A larger array may be room for the worst case, whose pages the program never touches.
constexpr std::int64_t kMostMarkedBytes = 128 << 20;

Value poison(DType dtype) {
  if (is_complex(dtype))
    return apply(Op::MakeComplex, {poison(real_part(dtype)), poison(real_part(dtype))});
  constexpr std::array kWords{DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64};
  const DType word = kWords.at(std::countr_zero(static_cast<unsigned>(size_in_bytes(dtype))));
  const std::uint64_t bits = UINT64_MAX / 0xFF * runtime::capture::kUnwrittenByte;
  return bitcast(integer(std::bit_cast<std::int64_t>(bits), word), dtype);
}

/// Whether `node` plainly writes every element. `ranges` has the ends of the loops around it.
bool fills(const NodePtr& node, const Allocate& array, sym::Substitution ranges) {
  const std::vector<Expr>& shape = array.layout.shape;
  if (const auto* product = node->as<Product>())
    return product->result == View::whole(array.container, shape) && !product->accumulates;
  if (const auto* store = node->as<Store>()) {
    if (store->target.container != array.container || store->combine) return false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == Expr(1)) continue;
      const auto symbol = store->target.subscripts[axis].as_symbol();
      const auto range = symbol ? ranges.extract(*symbol) : sym::Substitution::node_type{};
      if (!range || range.mapped() != shape[axis]) return false;
    }
    return ranges.empty();
  }
  const Loop* loop = node->as_loop();
  if (!loop || loop->begin != Expr(0) || transform::can_end_early(loop->body)) return false;
  ranges.emplace(loop->index, loop->end);
  return std::ranges::any_of(nodes_of(loop->body),
                             [&](const NodePtr& child) { return fills(child, array, ranges); });
}

bool is_filled_at_first_use(const Allocate& array, std::span<const NodePtr> later) {
  for (const NodePtr& node : later) {
    std::set<Name> used;
    add_names_used(node, used);
    if (used.contains(array.container.id)) return fills(node, array, {});
  }
  return false;
}

void add_fill(const Allocate& array, const Scaffold& make, std::vector<NodePtr>& nodes) {
  Container target = array.container;
  if (target.dtype == DType::Bool) {  // no truth value has those bits
    target = make.names().container(DType::UInt8);
    nodes.push_back(make.block(
        Alias{target, array.layout, first_element(array.container, array.layout.shape.size())}));
  }
  const NodePtr fill = make.for_each_element(array.layout, [&](const std::vector<Expr>& at) {
    return make.store({target, at}, poison(target.dtype));
  });
  const Value is_small =
      less_equal(sym::product(array.layout.shape), kMostMarkedBytes / size_in_bytes(target.dtype));
  nodes.push_back(make.node(IfElse{is_small, make.sequence({fill}), make.sequence({})}));
}

/// The allocations that may be saved, and those whose elements are copied into these. A list of
/// items of several types copies cells that it has never written.
std::set<Container> reaching(const Function& function, const std::set<Container>& saved) {
  const analysis::Aliasing aliasing(function);
  std::vector<Container> pending(saved.begin(), saved.end());
  std::map<Symbol, Container> loaded;
  std::multimap<Container, Container> sources;
  const auto copied_from = [&](const Value& value) -> std::optional<Container> {
    if (const auto* load = value.as<Load>()) return load->source.container;
    const auto* used = value.as<Use>();
    const auto symbol = used ? used->symbol : as_expr(value).value_or(0).as_symbol();
    const auto found = symbol ? loaded.find(*symbol) : loaded.end();
    return found == loaded.end() ? std::nullopt : std::optional(found->second);
  };
  for_each_node(function.body, [&](const NodePtr& node) {
    if (const auto* array = node->as<Allocate>(); array && aliasing.escapes(array->container))
      pending.push_back(array->container);
    if (const auto* let = node->as<Let>()) {
      if (const auto source = copied_from(let->value)) loaded.emplace(let->symbol, *source);
    }
    const auto* store = node->as<Store>();
    if (const auto source = store ? copied_from(store->value) : std::nullopt) {
      for (const Container origin : aliasing.origins(store->target.container))
        sources.emplace(origin, *source);
    }
  });
  std::set<Container> found;
  while (!pending.empty()) {
    const std::vector<Container> origins = aliasing.origins(pending.back());
    pending.pop_back();
    for (const Container origin : origins) {
      if (!found.insert(origin).second) continue;
      for (auto [link, end] = sources.equal_range(origin); link != end; ++link)
        pending.push_back(link->second);
    }
  }
  return found;
}

}  // namespace

NodePtr poison_allocations(const Function& function, const std::set<Container>& saved,
                           const Scaffold& make, std::set<DType>& marked) {
  const std::set<Container> exposed = reaching(function, saved);
  const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
    if (!node->as<Sequence>()) return map_children(node, visit);
    const std::span<const NodePtr> children = nodes_of(node);
    std::vector<NodePtr> nodes;
    for (std::size_t place = 0; place < children.size(); ++place) {
      nodes.push_back(visit(children[place]));
      const auto* array = children[place]->as<Allocate>();
      if (array && array->placement != Placement::Register &&
          array->container.dtype != DType::Reference && exposed.contains(array->container) &&
          !is_filled_at_first_use(*array, children.subspan(place + 1))) {
        add_fill(*array, make, nodes);
        marked.insert(array->container.dtype);
      }
    }
    return with_nodes(node, std::move(nodes));
  };
  return visit(function.body);
}

}  // namespace levada::driver
