#include <algorithm>

#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "targets/gpu/passes.hpp"
#include "targets/gpu/survey.hpp"
#include "transform/editing.hpp"

// A transfer whose side is up to date costs a test at run time. So each use gets one, and data
// moves only when the other side has changed it, whatever path the program takes.
namespace levada::gpu {
namespace {

using namespace ir;

/// Up to this many iterations, a loop on the host fetches single elements.
constexpr std::int64_t kFewTrips = 4;

bool may_use_device(const Node& node) {
  return is_kernel(node) || node.as<Choose>() || node.as<Call>();
}

/// How many different elements of `array` a kernel is sure to write.
std::optional<Expr> elements_replaced(const NodePtr& node, Container array, const Bounds& bounds) {
  if (const auto* product = node->as<Product>()) {
    const Expr count = sym::product(product->result.shape());
    return product->result.origin.container == array && !bounds.varies(count) ? std::optional(count)
                                                                              : std::nullopt;
  }
  if (const auto* store = node->as<Store>())
    return store->target.container == array ? std::optional<Expr>(1) : std::nullopt;
  const Loop* loop = node->schedule() ? node->as_loop() : nullptr;
  if (!loop || bounds.varies(loop->end - loop->begin) || transform::can_end_early(loop->body))
    return std::nullopt;
  for (const NodePtr& child : nodes_of(loop->body)) {
    // Parallel iterations write different elements.
    if (const auto count = elements_replaced(child, array, bounds))
      return sym::max(loop->end - loop->begin, 0) * *count;
  }
  return std::nullopt;
}

class TransferPlacer {
 public:
  TransferPlacer(const Function& function, Names& names)
      : aliasing_(function),
        registers_(transform::registers_in(function.body)),
        names_(names),
        has_calls_(any_node(function.body, [](const Node& node) { return node.as<Call>(); })) {
    const std::function<void(const NodePtr&)> survey = [&](const NodePtr& node) {
      if (const auto* choose = node->as<Choose>()) verdicts_.insert(choose->verdict);
      if (!is_kernel(*node)) return for_each_child(*node, survey);
      for (const auto& [container, usage] : outer_usage(node)) {
        for (Container origin : aliasing_.origins(container)) offloaded_.insert(origin);
      }
    };
    survey(function.body);
  }

  NodePtr visit(const NodePtr& sequence) {
    std::vector<NodePtr> nodes;
    for (const NodePtr& node : nodes_of(sequence)) place(node, nodes);
    return with_nodes(sequence, std::move(nodes));
  }

 private:
  /// Whether the device may ever have a copy. An argument may even start there.
  bool is_mirrored(Container container) const {
    if (container.dtype == DType::Reference) return true;
    return !registers_.contains(container) &&
           (has_calls_ || std::ranges::any_of(aliasing_.origins(container), [&](Container origin) {
              return offloaded_.contains(origin) || aliasing_.is_parameter(origin) ||
                     origin == analysis::kListedArrays;
            }));
  }

  static bool needs_whole_arrays(const NodePtr& node) {
    if (node->as<Product>() || node->as<Routine>()) return true;
    if ((!node->as_loop() && !node->as<While>()) || any_node(node, may_use_device)) return false;
    return !node->as<For>() ||
           (node->as_loop()->end - node->as_loop()->begin).as_constant().value_or(kFewTrips + 1) >
               kFewTrips;
  }

  void place(const NodePtr& node, std::vector<NodePtr>& nodes) {
    const transform::NodeMaker make(names_, *node);
    const auto add = [&](const Transfer& transfer) {
      if (is_mirrored(transfer.container)) nodes.push_back(make.block(transfer));
    };
    if (const auto* allocate = node->as<Allocate>();
        allocate && allocate->container.dtype != DType::Reference &&
        is_mirrored(allocate->container)) {
      nodes.push_back(with_kind(
          *node, Block{Allocate{allocate->container, allocate->layout, Placement::Heap}}));
      return add({allocate->container, Side::Device, Need::Reserve});
    }
    if (is_kernel(*node)) {
      for (const Transfer& transfer : for_kernel(node)) add(transfer);
      return nodes.push_back(node);
    }
    if (needs_whole_arrays(node)) {
      for (const auto& [container, usage] : outer_usage(node))
        add({container, Side::Host, usage.writes ? Need::Update : Need::Read});
      return nodes.push_back(node);
    }
    // A callee makes its own transfers.
    for_each_operand(*node, [&](const Value& root) {
      for_each_value(root, [&](const Value& value) {
        if (const auto* read = value.as<Load>())
          add({read->source.container, Side::Host, Need::Element, read->source.subscripts});
      });
    });
    if (const auto* store = node->as<Store>())
      add({store->target.container, Side::Host, Need::Update});
    if (const auto* call = node->as<Call>()) {
      for (Container result : call->results) {
        if (result.dtype != DType::Reference) add({result, Side::Host, Need::Update});
      }
    }
    const NodePtr placed =
        node->as<Sequence>() ? visit(node)
                             : map_children(node, [&](const NodePtr& body) { return visit(body); });
    nodes.push_back(node->as<IfElse>() ? with_early_replacement(*node->as<IfElse>(), placed)
                                       : placed);
  }

  /// Tiles and split sums hide that they replace an array, which the host's version of them shows.
  NodePtr with_early_replacement(const IfElse& original, const NodePtr& placed) const {
    const std::vector<NodePtr>& host = nodes_of(original.otherwise);
    const Load* test = original.condition.as<Load>();
    if (!test || !verdicts_.contains(test->source.container) || host.size() != 1 ||
        !host[0]->as<Map>() ||
        std::ranges::any_of(nodes_of(original.then),
                            [](const NodePtr& node) { return is_kernel(*node); }) ||
        any_node(original.then, [](const Node& node) { return node.as<Choose>(); }))
      return placed;
    const std::vector<Transfer> transfers = for_kernel(host[0]);
    if (std::ranges::count(transfers, Need::Replace, &Transfer::need) == 0) return placed;
    const transform::NodeMaker make(names_, *placed);
    IfElse branch = *placed->as<IfElse>();
    std::vector<NodePtr> nodes;
    for (const Transfer& transfer : transfers) nodes.push_back(make.block(transfer));
    std::ranges::copy(nodes_of(branch.then), std::back_inserter(nodes));
    branch.then = with_nodes(branch.then, std::move(nodes));
    return with_kind(*placed, branch);
  }

  /// What is read comes first, since it may share a buffer with what is replaced.
  std::vector<Transfer> for_kernel(const NodePtr& kernel) const {
    const Bounds bounds(kernel);
    const bool may_fail = analysis::effects_of(kernel).may_fail;
    std::vector<Transfer> transfers;
    for (const auto& [container, usage] : outer_usage(kernel)) {
      if (registers_.contains(container)) continue;
      const auto count =
          usage.reads || may_fail ? std::nullopt : elements_replaced(kernel, container, bounds);
      transfers.push_back({container,
                           Side::Device,
                           count          ? Need::Replace
                           : usage.writes ? Need::Update
                                          : Need::Read,
                           {},
                           count.value_or(0)});
    }
    std::ranges::stable_sort(transfers, {}, &Transfer::need);
    return transfers;
  }

  analysis::Aliasing aliasing_;
  std::set<Container> registers_;
  std::set<Container> offloaded_;
  std::set<Container> verdicts_;
  Names& names_;
  bool has_calls_;
};

}  // namespace

NodePtr place_transfers(const Function& function, Names& names) {
  return TransferPlacer(function, names).visit(function.body);
}

}  // namespace levada::gpu
