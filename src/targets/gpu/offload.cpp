#include <fmt/core.h>

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "library/product.hpp"
#include "targets/gpu/passes.hpp"
#include "targets/gpu/plan/planner.hpp"
#include "transform/estimates.hpp"
#include "transform/parallelism/probe.hpp"

namespace levada::gpu {
namespace {

using namespace ir;
using ir::real;
using sym::Facts;
using transform::times;

/// With fewer iterations than this, and more work in each, one team for each wastes the device.
constexpr double kFewTeams = 128;
constexpr double kLongIteration = 1 << 20;
/// From this work on, a matrix product gains more by a library than it loses by its own launch.
constexpr double kLargeProduct = 1 << 22;
/// A smaller result would leave most of a library's tile empty.
constexpr double kLeastBatchedResult = 256;

Value real(Expr count) { return cast(index(sym::max(count, 0)), DType::Float64); }
Value below(const Value& left, const Value& right) { return apply(Op::Less, {left, right}); }

template <class Kind>
bool has(const NodePtr& root) {
  return any_node(root, [](const Node& node) { return node.as<Kind>(); });
}

/// The most iterations of parallel loops that could run at one time.
Value width_of(const Node& node, const Bounds& bounds) {
  if (const auto* product = node.as<Product>()) {
    constexpr double kTermsForEachThread = 64;
    const Value parts = apply(
        Op::Maximum,
        {times(real(product->left.axes[1].extent), real(1 / kTermsForEachThread)), real(1.0)});
    const auto extent = [&](int axis) {
      return real(bounds.most(product->result.axes[axis].extent).value_or(1));
    };
    return times(times(extent(0), extent(1)),
                 bounds.varies(product->left.axes[1].extent) ? real(1.0) : parts);
  }
  std::optional<Value> inner;
  for_each_child(node, [&](const NodePtr& child) {
    if (!any_node(child, is_wide) && !has<Product>(child)) return;
    const Value width = width_of(*child, bounds);
    inner = inner && *inner != width ? apply(Op::Maximum, {*inner, width}) : width;
  });
  const Value each = inner.value_or(real(1.0));
  return node.schedule() ? times(real(bounds.trips(*node.as_loop())), each) : each;
}

NodePtr on_device(const NodePtr& node) {
  Product product = *node->as<Product>();
  product.implementation = ProductImplementation::Device;
  return with_kind(*node, Block{product});
}

NodePtr with_products_as_loops(const NodePtr& node, Names& names) {
  if (node->as<Product>()) return library::expand_product_by_elements(*node, names);
  return map_children(node,
                      [&](const NodePtr& child) { return with_products_as_loops(child, names); });
}

/// A callee may launch kernels, which only the calling thread may do.
NodePtr without_maps_around_calls(const NodePtr& node) {
  if (!has<Call>(node)) return node;
  return map_children(node->schedule() ? with_kind(*node, For{*node->as_loop()}) : node,
                      without_maps_around_calls);
}

/// The product that is all of a map's body, if its matrices are evenly spaced.
const Product* batched_product(const Node& node) {
  const Map* map = node.as<Map>();
  const Product* product =
      map && nodes_of(map->body).size() == 1 ? nodes_of(map->body)[0]->as<Product>() : nullptr;
  if (!product) return nullptr;
  const auto varies = [&](Expr expr) { return expr.uses(map->index); };
  for (const View* view : {&product->result, &product->left, &product->right}) {
    if (!std::ranges::all_of(view->origin.subscripts,
                             [&](Expr one) { return as_linear(one, map->index).has_value(); }) ||
        std::ranges::any_of(view->axes, [&](const View::Axis& axis) {
          return varies(axis.extent) || std::ranges::any_of(axis.step, varies);
        }))
      return nullptr;
  }
  return product;
}

class Offloader {
 public:
  explicit Offloader(Planner& planner) : planner_(planner) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (node->as<Product>())
      return planner_.choice(node, on_device(node), node, width_of(*node, Bounds(node)));
    if (!any_node(node, [](const Node& inner) { return inner.as_loop() || inner.as<Product>(); }))
      return node;
    const Context context = context_;
    try {
      if (node->schedule()) return visit_parallel(node, facts);
      return node->as<For>() ? visit_in_order(node, facts) : visit_inside(node, facts);
    } catch (const sym::Overflow&) {
      context_ = context;
      return node;
    }
  }

 private:
  NodePtr visit_inside(const NodePtr& node, const Facts& facts) {
    const bool is_outermost = !context_.loop && (node->as_loop() || node->as<While>());
    const std::optional<Bounds> bounds = is_outermost ? std::optional(Bounds(node)) : std::nullopt;
    const Context outer = context_;
    if (bounds) context_.loop = &*bounds;
    context_.is_conditional |= context_.loop && node->as<IfElse>();
    NodePtr result = visit_children(node, facts);
    context_ = outer;
    return result;
  }

  /// Whether it is like the copy that a list makes now and then, as it grows. A kernel for that
  /// would cost the scalar loop around it a transfer at each access.
  bool is_rare_copy(const Loop& loop) const {
    const auto copies = [](const NodePtr& node) {
      const Value* value = node->as<Store>() ? &node->as<Store>()->value
                           : node->as<Let>() ? &node->as<Let>()->value
                                             : nullptr;
      return value && !value->as<Tasklet>();
    };
    return context_.is_conditional && !context_.loop->most(loop.end - loop.begin) &&
           std::ranges::all_of(nodes_of(loop.body), copies);
  }

  NodePtr visit_children(const NodePtr& node, const Facts& facts) {
    return transform::map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

  NodePtr visit_in_order(const NodePtr& node, const Facts& facts) {
    const NodePtr stepwise = visit_inside(node, facts);
    const Value trips = real(Bounds(node).trips(*node->as_loop()));
    if (const NodePtr plan = plan_first_match(node, facts, planner_))
      return planner_.choice(node, plan, stepwise, trips);
    NodePtr plan = plan_scatter(node, facts, planner_);
    if (!plan) plan = plan_scan(node, facts, planner_);
    if (!plan) return stepwise;
    constexpr double kWorkForEachThread = 64;
    const Value width =
        apply(Op::Maximum, {trips, times(analysis::work_of(node), real(1 / kWorkForEachThread))});
    return planner_.choice(node, plan,
                           has<Product>(node) || any_node(node, is_wide) ? stepwise : node, width);
  }

  NodePtr visit_parallel(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, is_wide) && !has<Product>(node)) return node;
    const Loop& loop = *node->as_loop();
    if (is_rare_copy(loop)) return node;
    const Bounds bounds(node);
    const Value trips = real(bounds.trips(loop));
    const NodePtr in_order = with_kind(*node, For{loop});
    const NodePtr nest = with_products_as_loops(node, planner_.names);
    if (const auto obstacle = obstacle_to_kernel(nest, planner_)) {
      planner_.settings.remark(*node, fmt::format("loop stays on the host: {}", *obstacle));
      const NodePtr stepwise = visit_inside(in_order, facts);
      if (stepwise == in_order) return node;
      const Value share = apply(Op::Divide, {real(1.0), apply(Op::Maximum, {trips, real(1.0)})});
      return planner_.choice(node, stepwise, node, width_of(*loop.body, bounds), share);
    }
    return planner_.choice(node, plan_parallel(node, nest, facts), node, width_of(*node, bounds));
  }

  /// `nest` is `node` with loops for its products, and can be a kernel.
  NodePtr plan_parallel(const NodePtr& node, const NodePtr& nest, const Facts& facts) {
    if (node->as<Reduce>() && transform::is_truth_test(*node->as<Reduce>()))
      return as_search(nest, planner_);
    const NodePtr plain = as_kernel(nest, planner_);
    if (const Product* product = batched_product(*node)) {
      const NodePtr call = nodes_of(node->as_loop()->body)[0];
      const NodePtr batch = with_schedule(replaced(node, call, on_device(call)),
                                          {.threaded_work = {}, .spread = Spread::Batch});
      const Value elements =
          times(real(product->result.axes[0].extent), real(product->result.axes[1].extent));
      return planner_.branch(*node, below(elements, real(kLeastBatchedResult)), plain, batch);
    }
    if (nest == node) {
      for (const auto improve : {with_tiles, with_split_sums}) {
        if (NodePtr better = improve(nest, plain, planner_)) return better;
      }
    }
    const bool has_teams = any_node(plain, [](const Node& inner) {
      return inner.schedule() && inner.schedule()->spread == Spread::Team;
    });
    if (!has_teams) return plain;

    // If the iterations are few and long, the host goes through them and launches what is inside.
    const Bounds bounds(nest);
    Value items = real(1.0);
    for (const NodePtr& level : grid_levels(nest, planner_))
      items = times(items, real(bounds.trips(*level->as_loop())));
    const Value work = analysis::work_of(node);
    Value is_deep =
        below(items, real(kFewTeams)) && below(times(items, real(kLongIteration)), work);
    if (nest != node)
      is_deep =
          is_deep || below(times(real(bounds.trips(*node->as_loop())), real(kLargeProduct)), work);
    return as_boolean(is_deep) == false
               ? plain
               : planner_.branch(*node, !is_deep, plain,
                                 visit_inside(with_kind(*node, For{*node->as_loop()}), facts));
  }

  struct Context {
    const Bounds* loop = nullptr;  ///< Of the outermost loop that the host runs.
    bool is_conditional = false;   ///< Within that.
  };

  Planner& planner_;
  Context context_;
};

}  // namespace

NodePtr offload(const Function& function, Names& names, const transform::Settings& settings) {
  Planner planner(function, names, settings);
  const NodePtr body =
      Offloader(planner).visit(without_maps_around_calls(function.body), entry_facts(function));
  return with_short_kernels(body, planner);
}

}  // namespace levada::gpu
