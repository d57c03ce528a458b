#include "targets/cpu/schedule.hpp"

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "library/product.hpp"
#include "machine/capacities.hpp"
#include "targets/cpu/vector_forms/vector_forms.hpp"
#include "transform/editing.hpp"

namespace levada::cpu {
namespace {

using namespace ir;
using sym::Facts;

/// Up to this in every extent, a complex product is done before BLAS would have begun.
constexpr std::int64_t kSmallExtent = 16;
/// Too few iterations to share out, or to fill a vector.
constexpr std::int64_t kFewTrips = 4;

/// The runtime multiplies all numbers of 32 bits or more.
bool has_product_routine(DType dtype) { return size_in_bytes(dtype) >= 4; }

bool is_few(Expr count) { return count.as_constant().value_or(kFewTrips + 1) <= kFewTrips; }

/// Whether plain loops, which can fuse, serve better than any routine.
bool suits_loops(const Product& product) {
  return !has_product_routine(product.result.dtype()) ||
         (is_few(product.left.axes[1].extent) && is_few(product.result.axes[1].extent));
}

NodePtr choose_product(const NodePtr& node, Names& names) {
  Product product = *node->as<Product>();
  const Expr rows = product.result.axes[0].extent;
  const Expr columns = product.result.axes[1].extent;
  const Expr depth = product.left.axes[1].extent;
  const NodePtr loops = library::expand_product(*node, names);
  if (suits_loops(product)) return loops;

  const transform::NodeMaker make(names, *node);
  product.implementation = ProductImplementation::Blas;
  if (!is_complex(product.result.dtype())) return with_kind(*node, Block{product});
  const Value is_small = less_equal(rows, kSmallExtent) && less_equal(columns, kSmallExtent) &&
                         less_equal(depth, kSmallExtent);
  return make(
      IfElse{is_small, make.sequence({loops}), make.sequence({with_kind(*node, Block{product})})});
}

/// An upper bound on the work of a loop, from the ranges that the facts give its symbols.
double most_work(const Value& work, const Facts& facts) {
  if (const auto* literal = work.as<Constant>()) return literal->number.real();
  if (const auto expr = as_expr(work)) return static_cast<double>(facts.interval(*expr).high);
  const Tasklet& tasklet = *work.as<Tasklet>();
  const double first = most_work(tasklet.operands.front(), facts);
  if (tasklet.op == Op::Cast) return first;
  const double second = most_work(tasklet.operands.back(), facts);
  return tasklet.op == Op::Add ? first + second : first * second;
}

/// Vector loops get through their work sooner, so threads need more of it to pay for waking them
/// and for moving the data between their caches.
Value time_of(const NodePtr& nest) {
  constexpr double kShareWhenVectorized = 0.2;
  const bool has_scalar_loop = any_node(nest, [](const Node& node) {
    const Loop* loop = node.as_loop();
    if (!loop)
      return node.as<While>() || node.as<Product>() || node.as<SparseProduct>() ||
             node.as<Call>() || node.as<Routine>();
    return !analysis::effects_of(loop->body).has_loop &&
           (node.as<For>() || obstacle_to_vectors(*loop));
  });
  const Value work = analysis::work_of(nest);
  return has_scalar_loop
             ? work
             : apply(Op::Multiply, {work, floating(kShareWhenVectorized, DType::Float64)});
}

/// Whether all iterations take about as long.
bool is_uniform(const Loop& loop) {
  const std::set<Symbol> inner = analysis::symbols_defined_in(loop.body);
  return !any_node(loop.body, [&](const Node& node) {
    if (!node.as_loop()) return node.as<While>() || node.as<Call>() || node.as<Break>();
    const Expr trips = node.as_loop()->end - node.as_loop()->begin;
    return trips.uses(loop.index) || std::ranges::any_of(trips.symbols(), [&](Symbol symbol) {
             return inner.contains(symbol);
           });
  });
}

NodePtr schedule(const NodePtr& node, const Facts& facts, bool has_threads) {
  if (!any_node(node, [](const Node& inner) { return inner.as<Map>() || inner.as<Reduce>(); }))
    return node;
  if (node->schedule() && node->schedule()->spread != Spread::None) return node;
  Schedule chosen;
  const bool is_parallel = node->as<Map>() || node->as<Reduce>();
  if (is_parallel) {
    const Loop& loop = *node->as_loop();
    chosen.vector = !obstacle_to_vectors(loop);
    const bool has_better_inside =
        is_few(loop.end - loop.begin) && any_node(loop.body, [](const Node& inner) {
          return inner.as<Map>() || inner.as<Reduce>();
        });
    const Schedule& asked = *node->schedule();
    if (!has_threads && asked.threaded_work) {
      chosen = {chosen.vector, asked.threaded_work, asked.uniform};
      has_threads = true;
    } else if (!has_threads && !has_better_inside) {
      const Value work = time_of(node);
      // A loop that can never have enough work is not even prepared for threads.
      if (most_work(work, facts) >= static_cast<double>(machine::capacities().least_threaded_work))
        chosen = {chosen.vector, work, is_uniform(loop)};
      has_threads = true;
    }
  }
  const NodePtr result =
      transform::map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
        return schedule(child, inside, has_threads);
      });
  return is_parallel ? with_schedule(result, chosen) : result;
}

}  // namespace

std::optional<std::string_view> obstacle_to_vectors(const Loop& loop) {
  if (is_few(loop.end - loop.begin)) return "it has too few iterations";
  const auto has = [&]<class... Kinds>() {
    return any_node(loop.body, [](const Node& node) { return (node.as<Kinds>() || ...); });
  };
  if (has.operator()<For, While, Map, Reduce>()) return "it is not the innermost";
  if (has.operator()<Check, Raise>()) return "it can raise";
  if (has.operator()<Routine, Product, SparseProduct, Call>()) return "it calls a function";
  const bool is_plain = !any_node(loop.body, [](const Node& node) {
    const auto* allocate = node.as<Allocate>();
    const bool is_register = allocate && allocate->placement == Placement::Register &&
                             allocate->container.dtype != DType::Reference;
    return !(is_register || node.as<Let>() || node.as<Store>() || node.as<IfElse>() ||
             node.as<Sequence>());
  });
  if (!is_plain) return "it makes arrays, or jumps";
  return scalar_part_of(loop);
}

NodePtr expand_thin_products(const Function& function, Names& names) {
  const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
    const bool is_thin = node->as<Product>() && suits_loops(*node->as<Product>());
    return is_thin ? library::expand_product(*node, names) : map_children(node, visit);
  };
  return visit(function.body);
}

NodePtr choose_products(const Function& function, Names& names) {
  const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
    const auto* product = node->as<Product>();
    const bool is_open = product && product->implementation == ProductImplementation::Undecided;
    return is_open ? choose_product(node, names) : map_children(node, visit);
  };
  return visit(function.body);
}

NodePtr schedule_loops(const Function& function, Names& /*names*/) {
  return schedule(function.body, entry_facts(function), false);
}

}  // namespace levada::cpu
