#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/accumulators.hpp"
#include "transform/backing.hpp"
#include "transform/editing.hpp"
#include "transform/parallelism/loop_parts.hpp"
#include "transform/parallelism/parallelism.hpp"
#include "transform/passes.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Effects;
using sym::Facts;

constexpr std::int64_t kMostChunks = 64;
constexpr std::int64_t kFewTrips = 4;
/// The work to clear and merge one element of a partial array. With n chunks, all of that may be
/// an nth of the loop's work, which is what n threads would leave of it.
constexpr double kWorkPerElement = 8;
constexpr double kMostPartialBytes = 64 << 20;
/// Partial arrays start on lines of their own, and processors fetch lines in pairs.
constexpr std::int64_t kLineBytes = 128;
constexpr std::size_t kMostWritten = 32;

Value real(double number) { return floating(number, DType::Float64); }
Value real(Expr count) { return cast(index(count), DType::Float64); }

/// A loop whose body touches each of `targets` and `accumulators` only by stores that combine.
struct Scatter {
  Loop loop;
  std::vector<Accumulator> targets = {};
  std::vector<Accumulator> accumulators = {};
  /// The caller must find the earlier iterations' updates after a failure. So a chunk that would
  /// fail only says so, and the plain loop then runs from the start.
  bool replays = false;
};

/// Whether some update of `array` goes to an element that many iterations share, in a pattern that
/// an exchange of loops would not take apart.
bool is_scattered(const Loop& loop, Container array) {
  const std::vector<NodePtr>& body = nodes_of(loop.body);
  std::set<Symbol> values;
  for_each_node(loop.body, [&](const NodePtr& node) {
    if (const auto* let = node->as<Let>()) values.insert(let->symbol);
  });
  const auto is_irregular = [&](Expr expr) {
    return !sym::as_linear(expr, loop.index) ||
           std::ranges::any_of(expr.symbols(), [&](Symbol one) { return values.contains(one); });
  };
  const auto follows = [&](Expr expr) { return expr.uses(loop.index); };
  const auto is_fixed = [&](Expr expr) { return !follows(expr) && !is_irregular(expr); };
  const Map* map = body.back()->as<Map>();
  const bool is_exchangeable =
      map && is_fixed(map->begin) && is_fixed(map->end) && !(map->end - map->begin).as_constant() &&
      std::all_of(body.begin(), body.end() - 1, [](const NodePtr& one) { return one->as<Let>(); });
  const std::set<Symbol> inner = analysis::symbols_defined_in(loop.body);
  // As `i + k` does, it stays the same along a diagonal of the nest.
  const auto slides = [&](Expr expr) {
    return follows(expr) &&
           std::ranges::any_of(expr.symbols(), [&](Symbol one) { return inner.contains(one); });
  };
  return any_node(loop.body, [&](const Node& node) {
    const auto* store = node.as<Store>();
    if (!store || store->target.container != array) return false;
    const std::vector<Expr>& subscripts = store->target.subscripts;
    return std::ranges::any_of(subscripts, is_irregular) ||
           (!is_exchangeable &&
            (std::ranges::none_of(subscripts, follows) || std::ranges::any_of(subscripts, slides)));
  });
}

/// `node` with `give_up` in the place of each failure. Null if one is where no jump may start.
NodePtr without_failures(const NodePtr& node, const std::vector<NodePtr>& give_up, Names& names) {
  const NodeMaker make(names, *node);
  if (node->as<Raise>()) return make.sequence(give_up);
  if (const auto* check = node->as<Check>())
    return make(IfElse{!check->condition, make.sequence(give_up), make.sequence()});
  if (node->as<Map>() || node->as<Reduce>() || node->as<Block>())
    return analysis::effects_of(node).may_fail ? nullptr : node;
  bool is_possible = true;
  const NodePtr result = ir::map_children(node, [&](const NodePtr& child) {
    const NodePtr changed = without_failures(child, give_up, names);
    is_possible &= changed != nullptr;
    return changed ? changed : child;
  });
  return is_possible ? result : nullptr;
}

class ScatterSplitter {
 public:
  ScatterSplitter(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function),
        layouts_(backed_layouts(function)),
        names_(names),
        settings_(settings) {
    for_each_node(function.body, [&](const NodePtr& node) {
      const auto* allocate = node->as<Allocate>();
      if (allocate && allocate->placement == Placement::Register)
        registers_.insert(allocate->container);
    });
  }

  /// Whatever is inside a parallel loop has threads already. A loop that is met again is the
  /// version for unusual inputs.
  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (node->as<Map>() || node->as<Reduce>() || node->as<Block>() || split_.contains(node->id))
      return node;
    if (const auto scatter = node->as<For>() ? as_scatter(node, facts) : std::nullopt) {
      if (NodePtr result = split(node, *scatter)) {
        split_.insert(node->id);
        settings_.remark_on_keeping(
            *node, "threads add to partial arrays, if those are small beside the work");
        return result;
      }
    }
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  std::optional<Scatter> as_scatter(const NodePtr& node, const Facts& facts) const {
    Scatter scatter{*node->as_loop()};
    Loop& loop = scatter.loop;
    const Effects effects = analysis::effects_of(loop.body);
    std::vector<Container> written;
    std::ranges::set_difference(effects.writes, effects.defined, std::back_inserter(written));
    if (effects.may_jump_out || written.size() > kMostWritten) return std::nullopt;
    const auto could_be_target = [&](Container array) {
      return !registers_.contains(array) && layouts_.contains(array) &&
             !effects.addressed.contains(array) && !has_part_for_each_iteration(loop, array) &&
             !has_other_name(array, effects, aliasing_);
    };
    const auto invites = [&](Container one) {
      return could_be_target(one) && is_scattered(loop, one);
    };
    if (std::ranges::none_of(written, invites) || !has_countable_range(loop, facts) ||
        facts.proves_less_equal(loop.end - loop.begin, kFewTrips))
      return std::nullopt;

    loop.body = with_sums_from_zero(loop.body, facts_inside(facts, *node, loop.body));
    std::set<Container> combined;
    for (Container one : written) {
      const bool is_register = registers_.contains(one);
      const auto sum =
          is_register || could_be_target(one) ? as_accumulation(loop.body, one) : std::nullopt;
      if (!sum && is_register) return std::nullopt;
      if (!sum) continue;
      if (!settings_.reorder && depends_on_order(sum->combiner, one.dtype)) return std::nullopt;
      loop.body = sum->body;
      (is_register ? scatter.accumulators : scatter.targets).push_back({one, sum->combiner});
      combined.insert(one);
    }
    const auto is_visible = [&](Container one) { return aliasing_.is_visible_to_caller(one); };
    scatter.replays = effects.may_fail && std::ranges::any_of(effects.writes, is_visible);
    // An inner alias may write to the caller's memory too.
    const auto is_undone = [&](Container one) {
      return combined.contains(one) ||
             (effects.defined.contains(one) && aliasing_.origins(one) == std::vector{one});
    };
    if (scatter.targets.empty() ||
        (scatter.replays && !std::ranges::all_of(effects.writes, is_undone)) ||
        analysis::carries_dependence(loop, aliasing_, facts, combined))
      return std::nullopt;
    return scatter;
  }

  /// Where a register holds an element while terms are added to it, starts the register from zero
  /// and adds it to the element in the end.
  NodePtr with_sums_from_zero(const NodePtr& original, const Facts& facts) const {
    if (original->as<Block>()) return original;
    const NodePtr node = map_children(original, facts, [&](const NodePtr& child, const Facts& in) {
      return with_sums_from_zero(child, in);
    });
    if (!node->as<Sequence>()) return node;
    std::vector<NodePtr> nodes = nodes_of(node);
    Facts here = facts;
    for (auto at = nodes.begin(); at != nodes.end(); learn_from(here, **at++)) {
      const auto* allocate = (*at)->as<Allocate>();
      if (allocate && allocate->placement == Placement::Register && at + 1 != nodes.end())
        start_from_zero(allocate->container, std::span(at + 1, nodes.end()), here);
    }
    return with_nodes(node, std::move(nodes));
  }

  void start_from_zero(Container variable, std::span<NodePtr> scope, const Facts& facts) const {
    const auto* first = scope.front()->as<Store>();
    const Load* element = first ? first->value.as<Load>() : nullptr;
    if (!element || first->combine || first->target.container != variable) return;
    const auto last = std::ranges::find_if(scope, [&](const NodePtr& node) {
      const auto* store = node->as<Store>();
      return store && !store->combine && store->target == element->source &&
             store->value == load(first->target);
    });
    if (last == scope.end() || last == scope.begin() || element->source.subscripts.empty()) return;
    const NodeMaker make(names_, *scope.front());
    const NodePtr between = make.sequence({scope.begin() + 1, last});
    const auto sum = as_accumulation(between, variable);
    if (!sum || sum->body != between || can_end_early(between) ||
        (!settings_.reorder && depends_on_order(sum->combiner, variable.dtype)) ||
        analysis::effects_of(make.sequence({last + 1, scope.end()})).touches(variable))
      return;
    const analysis::Footprint footprint(between);
    const analysis::Dependences dependences(aliasing_, facts);
    const analysis::Site site{{element->source.container, &element->source.subscripts, true}, {}};
    if (std::ranges::any_of(footprint.sites, [&](const analysis::Site& other) {
          return dependences.may_conflict(footprint, site, footprint, other);
        }))
      return;
    *last = make.block(Store{element->source, load(first->target), sum->combiner});
    scope.front() =
        make.block(Store{first->target, identity(sum->combiner, variable.dtype), std::nullopt});
  }

  /// A power of two, so that the usual numbers of threads get equal shares.
  Value chunk_count(const Scatter& scatter, const Value& work) const {
    Value elements = real(1.0);
    std::int64_t widest = 1;
    for (const Accumulator& target : scatter.targets) {
      const Expr size = sym::product(layouts_.at(target.container).shape);
      elements = apply(Op::Add, {elements, real(size)});
      widest = std::max<std::int64_t>(widest, size_in_bytes(target.container.dtype));
    }
    const auto over = [](const Value& amount, double part) {
      return apply(Op::Divide, {amount, real(part)});
    };
    const auto least_work = static_cast<double>(machine::capacities().least_threaded_work);
    Value most = apply(Op::Sqrt, {over(apply(Op::Divide, {work, elements}), kWorkPerElement)});
    for (const Value& limit :
         {over(work, least_work), real(scatter.loop.end - scatter.loop.begin),
          apply(Op::Divide, {real(kMostPartialBytes / static_cast<double>(widest)), elements})}) {
      most = apply(Op::Minimum, {most, limit});
    }
    Value chunks = index(1);
    for (std::int64_t count = 2; count <= kMostChunks; count *= 2) {
      const Value is_enough = apply(Op::LessEqual, {real(static_cast<double>(count)), most});
      chunks = apply(Op::Select, {is_enough, index(count), chunks});
    }
    return chunks;
  }

  /// The code that sets up, clears and merges the partial arrays of one target.
  struct Partials {
    std::vector<NodePtr> before;
    std::vector<NodePtr> in_chunk;
    std::vector<NodePtr> after;
  };

  /// Gives the container to which chunk number `chunk` adds.
  Container add_partials(Partials& code, const Accumulator& target, Symbol chunk, Expr chunks,
                         const NodeMaker& make) const {
    const DType dtype = target.container.dtype;
    const Layout layout = dense_layout(layouts_.at(target.container).shape);
    const Expr size = sym::product(layout.shape);
    const std::int64_t line = kLineBytes / size_in_bytes(dtype);
    const Expr spacing = (sym::floor_div(size, line) + 2) * line;
    const Container all = names_.container(dtype);
    code.before.push_back(make.block(Allocate{all, dense_layout({chunks, spacing})}));

    const Symbol place = names_.symbol();
    const Store clear{{all, {chunk, place}}, identity(target.combiner, dtype), std::nullopt};
    const Container own = names_.container(dtype);
    code.in_chunk.push_back(make(Map{{place, 0, size, make.sequence({make.block(clear)})}, {}}));
    code.in_chunk.push_back(make.block(Alias{own, layout, {all, {chunk, 0}}}));

    const Symbol merged = names_.symbol();
    std::vector<Expr> subscripts;
    Expr offset = 0;
    for (Expr stride : layout.strides)
      offset = offset + stride * subscripts.emplace_back(names_.symbol());
    NodePtr nest = make.block(
        Store{{target.container, subscripts}, load({all, {merged, offset}}), target.combiner});
    for (std::size_t axis = subscripts.size(); axis-- > 0;) {
      nest = make(
          Map{{*subscripts[axis].as_symbol(), 0, layout.shape[axis], make.sequence({nest})}, {}});
    }
    code.after.push_back(make(For{{merged, 0, chunks, make.sequence({nest})}}));
    return own;
  }

  NodePtr split(const NodePtr& node, Scatter scatter) const {
    const NodeMaker make(names_, *node);
    const Value work = analysis::work_of(node);
    const auto* fixed = work.as<Constant>();
    if (fixed &&
        fixed->number.real() < 2 * static_cast<double>(machine::capacities().least_threaded_work))
      return nullptr;
    const Symbol chunks = names_.symbol();
    const Symbol chunk = names_.symbol();
    const NodeId label = names_.node();
    const NodeId chunk_label = names_.node();
    const Value count = chunk_count(scatter, work);

    Partials code;
    Loop& loop = scatter.loop;
    for (const Accumulator& target : scatter.targets) {
      loop.body = with_container(loop.body, target.container,
                                 add_partials(code, target, chunk, chunks, make));
    }
    code.after.push_back(make(Break{label}));
    if (scatter.replays) {
      std::vector<NodePtr> undo;
      for (const Accumulator& accumulator : scatter.accumulators) {
        const Memlet variable{accumulator.container, {}};
        const Symbol saved = names_.symbol();
        code.before.push_back(make.block(Let{saved, load(variable)}));
        undo.push_back(
            make.block(Store{variable, use(saved, variable.container.dtype), std::nullopt}));
      }
      const Memlet failed{names_.container(DType::Bool), {}};
      loop.body = without_failures(
          loop.body, {make.block(Store{failed, boolean(true), Op::Or}), make(Break{chunk_label})},
          names_);
      if (!loop.body) return nullptr;
      scatter.accumulators.push_back({failed.container, Op::Or});
      code.before.push_back(make.block(Allocate{failed.container, {}, Placement::Register}));
      code.before.push_back(make.block(Store{failed, boolean(false), std::nullopt}));
      code.after = {make(IfElse{load(failed), make.sequence(undo), make.sequence(code.after)})};
    }

    const Expr trips = loop.end - loop.begin;
    const Expr width = sym::floor_div(trips - 1, chunks) + 1;
    const auto start_of = [&](Expr number) {
      const Symbol start = names_.symbol();
      const Value offset = apply(Op::Minimum, {index(number * width), index(trips)});
      code.in_chunk.push_back(make.block(Let{start, apply(Op::Maximum, {offset, index(0)})}));
      return loop.begin + start;
    };
    const Loop part{loop.index, start_of(chunk), start_of(Expr(chunk) + 1), loop.body};
    code.in_chunk.push_back(
        make_node(chunk_label, node->location, Sequence{{with_kind(*node, For{part})}}));
    const Loop outer{chunk, 0, chunks, make.sequence(std::move(code.in_chunk))};
    const Schedule schedule{.threaded_work = work, .uniform = false};
    std::vector<NodePtr> nodes = std::move(code.before);
    nodes.push_back(scatter.accumulators.empty()
                        ? make(Map{outer, schedule})
                        : make(Reduce{outer, scatter.accumulators, schedule}));
    std::ranges::copy(code.after, std::back_inserter(nodes));
    const IfElse choice{less(1, chunks), make.sequence(std::move(nodes)), make.sequence()};
    return make_node(label, node->location,
                     Sequence{{make.block(Let{chunks, count}), make(choice), node}});
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  std::set<Container> registers_;
  std::set<NodeId> split_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr split_scatters(const Function& function, Names& names, const Settings& settings) {
  return ScatterSplitter(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
