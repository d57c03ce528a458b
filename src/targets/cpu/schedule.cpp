#include "targets/cpu/schedule.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "targets/cpu/vector_forms/vector_forms.hpp"
#include "transform/editing.hpp"
#include "transform/estimates.hpp"
#include "transform/nests/hidden_dependence.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::cpu {
namespace {

using namespace ir;
using sym::Facts;
using transform::knob;
using transform::Settings;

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
  const bool has_scalar_loop = any_node(nest, [](const Node& node) {
    const Loop* loop = node.as_loop();
    if (!loop)
      return node.as<While>() || node.as<Product>() || node.as<SparseProduct>() ||
             node.as<Call>() || node.as<Routine>();
    return !analysis::effects_of(loop->body).has_loop &&
           (node.as<For>() || obstacle_to_vectors(*loop));
  });
  const Value work = analysis::work_of(nest);
  return has_scalar_loop ? work
                         : apply(Op::Multiply, {work, real(transform::kShareWhenVectorized)});
}

/// Whether all iterations take about as long.
bool is_uniform(const Loop& loop) {
  const std::set<Symbol> inner = analysis::symbols_defined_in(loop.body);
  return !any_node(loop.body, [&](const Node& node) {
    if (!node.as_loop()) return node.as<While>() || node.as<Call>() || node.as<Break>();
    const Expr trips = node.as_loop()->end - node.as_loop()->begin;
    return trips.uses(loop.index) || uses_any(trips, inner);
  });
}

bool holds_parallel_loop(const NodePtr& node) {
  return any_node(node, [](const Node& inner) { return inner.schedule() != nullptr; });
}

class Scheduler {
 public:
  Scheduler(const Function& function, const Settings& settings)
      : aliasing_(function), layouts_(transform::layouts_of(function)), settings_(settings) {}

  /// With `is_settled`, a loop further out has had the say on threads.
  NodePtr visit(const NodePtr& node, const Facts& facts, bool is_settled) const {
    if (!holds_parallel_loop(node)) return node;
    if (node->schedule() && node->schedule()->spread != Spread::None) return node;
    Schedule chosen;
    if (node->schedule()) {
      choose_vectors(*node, facts, chosen);
      is_settled = is_settled || choose_threads(node, facts, chosen);
    }
    const NodePtr result =
        transform::map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
          return visit(child, inside, is_settled);
        });
    return node->schedule() ? with_schedule(result, chosen) : result;
  }

 private:
  void choose_vectors(const Node& node, const Facts& facts, Schedule& chosen) const {
    if (obstacle_to_vectors(*node.as_loop())) return;
    if (transform::has_hidden_dependence(*node.as_loop(), aliasing_, layouts_, facts))
      return settings_.remark_on_keeping(node, "it may reach one element by two subscripts");
    if (!settings_.decide("vectorize", node))
      return settings_.remark_on_keeping(node, "a recipe keeps it scalar");
    chosen.vector = true;
    chosen.abreast = static_cast<int>(settings_.choose(knob("vectorize", "abreast"), node, 0));
    if (chosen.abreast != 0)
      settings_.remark(node, fmt::format("vectors taken {} at a time", chosen.abreast));
  }

  /// False if that is left to the loops inside.
  bool choose_threads(const NodePtr& node, const Facts& facts, Schedule& chosen) const {
    const Loop& loop = *node->as_loop();
    const Schedule& asked = *node->schedule();
    const bool is_nest = holds_parallel_loop(loop.body);
    if (is_nest && !asked.threaded_work && transform::has_few_trips(loop)) return false;

    Value work = asked.threaded_work ? *asked.threaded_work : time_of(node);
    const auto least = static_cast<double>(machine::capacities().least_threaded_work);
    // A loop that can never have enough work is not even prepared for threads.
    const bool may_gain = asked.threaded_work || most_work(work, facts) >= least;
    if (!may_gain && (!is_nest || !settings_.advisor)) return true;
    if (!settings_.decide("use threads", *node, may_gain)) return true;
    if (is_nest && settings_.decide("thread inner loops", *node, false)) {
      settings_.remark(*node, "threads left to the loops inside");
      return false;
    }

    const auto choose = [&](std::string_view name, std::int64_t usual) {
      return settings_.choose(knob("use threads", name), *node, usual);
    };
    const bool is_even = asked.threaded_work ? asked.uniform : is_uniform(loop);
    chosen.uniform = choose("dynamic", is_even ? 0 : 1) == 0;
    if (choose("always", may_gain ? 0 : 1) != 0) {
      work = apply(Op::Maximum, {work, real(least)});
      settings_.remark(*node, "threads used however little work there is");
    }
    // The number of chunks follows from the work.
    if (const std::int64_t chunks = chosen.uniform ? 0 : choose("chunks", 0)) {
      const double enough = least * std::max(1.0, static_cast<double>(chunks) / kFewestChunks);
      work = apply(Op::Minimum, {work, real(enough)});
    }
    chosen.threaded_work = work;
    return true;
  }

  analysis::Aliasing aliasing_;
  transform::Layouts layouts_;
  const Settings& settings_;
};

}  // namespace

std::optional<std::string_view> obstacle_to_vectors(const Loop& loop) {
  if (transform::has_few_trips(loop)) return "it has too few iterations";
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

NodePtr schedule_loops(const Function& function, Names& /*names*/, const Settings& settings) {
  return Scheduler(function, settings).visit(function.body, entry_facts(function), false);
}

}  // namespace levada::cpu
