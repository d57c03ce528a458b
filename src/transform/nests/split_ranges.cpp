#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/accumulators.hpp"
#include "transform/editing.hpp"
#include "transform/nests/iterations.hpp"
#include "transform/nests/nests.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"
#include "transform/simplify.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// The most iterations that are peeled from each end.
constexpr std::int64_t kReach = 16;
constexpr std::size_t kMaxTurns = 32;
constexpr int kMaxBodyValues = 1500;
/// A body is copied for each outcome of at most so many tests, and only if it is this small.
constexpr int kMaxCuts = 2;
constexpr int kMaxValuesToCut = 150;

int count_values(const NodePtr& body) {
  int count = 0;
  for_each_node(
      body, [&](const NodePtr& node) { for_each_value(*node, [&](const Value&) { ++count; }); });
  return count;
}

/// Whether `expr` fits, or would but for a bare symbol under `%`, which may be any `int64`.
bool is_computable(Expr expr, const Facts& facts) {
  return facts.fits(expr) || std::ranges::any_of(expr.terms(), [&](const sym::Term& term) {
           const sym::Atom& atom = term.factors.front();
           const bool is_remainder = term.factors.size() == 1 && std::abs(term.coefficient) == 1 &&
                                     atom.kind == sym::AtomKind::Mod &&
                                     atom.operands[0].as_symbol();
           return is_remainder && facts.fits(expr - to_expr(term)) && facts.fits(atom.operands[1]);
         });
}

/// A value of the index at which the body starts to act differently.
struct Turn {
  Expr at;
  bool is_worth_a_copy;  ///< Even if it is far from the ends.
};

class TurnFinder {
 public:
  explicit TurnFinder(const Loop& loop)
      : index_(loop.index), inner_(analysis::symbols_defined_in(loop.body)) {
    for_each_node(loop.body, [&](const NodePtr& node) {
      if (const Loop* window = node->as_loop()) windows_.push_back(window);
      for_each_expr(*node, [&](Expr expr) {
        if (expr.uses(index_)) for_each_atom(expr, [&](const sym::Atom& atom) { note(atom); });
      });
      // A choice between numbers is a cheap blend, so it does not count.
      if (const auto* choice = node->as<IfElse>()) note(choice->condition);
      if (const auto* let = node->as<Let>(); let && is_whole(let->value.dtype())) note(let->value);
    });
  }

  const std::vector<Turn>& turns() const { return turns_; }

 private:
  /// A clamp at one end has no bearing on the turn at the other.
  Expr unclamped(Expr expr) const {
    if (expr.terms().size() != 1 || !expr.uses(index_)) return expr;
    const sym::Atom& atom = expr.terms()[0].factors[0];
    if (atom.kind != sym::AtomKind::Min && atom.kind != sym::AtomKind::Max) return expr;
    return expr == to_expr(atom) ? atom.operands[atom.operands[0].uses(index_) ? 0 : 1] : expr;
  }

  void note(const sym::Atom& atom) {
    using enum sym::AtomKind;
    const std::vector<Expr>& operands = atom.operands;
    if (atom.kind == Select) note(operands[0], true);
    if (atom.kind == Min || atom.kind == Max)
      note(unclamped(operands[0]) - unclamped(operands[1]), true);
    if (atom.kind == Mod && !operands[1].as_constant()) {
      for (const int laps : {0, 1, 2}) note(operands[0] - laps * operands[1], false);
    }
  }

  void note(const Value& root) {
    for_each_value(root, [&](const Value& value) {
      const auto* tasklet = value.as<Tasklet>();
      if (!tasklet || !is_comparison(tasklet->op)) return;
      if (const auto test = as_test(value)) return note(*test, true);
      const auto left = as_expr(tasklet->operands[0]);
      const auto right = as_expr(tasklet->operands[1]);
      if (!left || !right) return;
      note(*left - *right, false);
      note(*right - *left, false);
    });
  }

  void note(Expr test, bool is_worth_a_copy) {
    if (unit_slope(test, index_).value_or(0) == 0 || turns_.size() == kMaxTurns) return;
    for (const Loop* window : windows_) {
      if (!test.uses(window->index)) continue;
      note(substitute(test, {{window->index, window->begin}}), false);
      return note(substitute(test, {{window->index, window->end - 1}}), false);
    }
    const Expr at = turning_point(test, index_);
    if (!uses_any(at, inner_) && std::ranges::find(turns_, at, &Turn::at) == turns_.end())
      turns_.push_back({at, is_worth_a_copy});
  }

  Symbol index_;
  std::set<Symbol> inner_;
  std::vector<const Loop*> windows_;
  std::vector<Turn> turns_;
};

/// `(index + shift) % length` as a choice, where the index stays below the length.
NodePtr with_rotations_as_choices(const NodePtr& node, const Facts& facts) {
  Loop loop = *node->as_loop();
  const Expr index = loop.index;
  const std::set<Symbol> inner = analysis::symbols_defined_in(node);
  const auto rotate = [&](Expr subscript) {
    if (subscript.terms().size() != 1 || subscript.terms()[0].factors.size() != 1) return subscript;
    const sym::Atom& atom = subscript.terms()[0].factors[0];
    if (atom.kind != sym::AtomKind::Mod || subscript != to_expr(atom)) return subscript;
    const Expr length = atom.operands[1];
    const int slope = unit_slope(atom.operands[0], loop.index).value_or(0);
    const Expr shift = atom.operands[0] - slope * index;
    const bool is_near = shift.as_constant() || (shift - length).as_constant();
    if (slope == 0 || is_near || uses_any(shift, inner) || uses_any(length, inner) ||
        !is_computable(sym::mod(shift, length), facts) || !facts.fits(2 * length) ||
        !facts.proves_nonnegative(loop.begin) || !facts.proves_less_equal(loop.end, length))
      return subscript;
    const Expr place = slope * index + sym::mod(shift, length);
    return slope == 1 ? sym::select(length - 1 - place, place, place - length)
                      : sym::select(place, place, place + length);
  };
  loop.body = rewrite_tree(loop.body, {.expr = rotate});
  return with_loop(node, loop);
}

/// A loop whose whole body is a choice that is the same each time, as a choice between loops.
NodePtr unswitched(const NodePtr& node) {
  Loop loop = *node->as_loop();
  const NodePtr body = loop.body;
  const auto* choice = nodes_of(body).size() == 1 ? nodes_of(body).front()->as<IfElse>() : nullptr;
  if (!choice) return node;
  bool varies = choice->condition->reads_memory;
  for_each_symbol(choice->condition, [&](Symbol used) { varies |= used == loop.index; });
  if (varies) return node;
  return ir::map_children(nodes_of(body).front(), [&](const NodePtr& arm) {
    loop.body = arm;
    return with_nodes(body, {unswitched(without_idle_accumulators(with_loop(node, loop)))});
  });
}

/// Whether `node` holds a loop that is too long to be written out.
bool has_wide_window(const NodePtr& node) {
  return any_node(
      node, [](const Node& inner) { return inner.as_loop() && !is_window(*inner.as_loop()); });
}

class RangeSplitter {
 public:
  RangeSplitter(const Function& function, Names& names, const Settings& settings)
      : layouts_(layouts_of(function)), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, is_parallel)) return node;
    if (!is_free_parallel(*node) || has_wide_window(node->as_loop()->body)) {
      return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
        return visit(child, inside);
      });
    }
    try {
      return is_plain(node) ? split(node, facts) : node;
    } catch (const sym::Overflow&) {
      return node;
    }
  }

  NodePtr visit_borders(const NodePtr& node, const Facts& facts) try {
    if (!has_wide_window(node)) return node;
    if (const NodePtr result = is_free_parallel(*node) ? without_borders(node, facts) : nullptr)
      return result;
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit_borders(child, inside);
    });
  } catch (const sym::Overflow&) {
    return node;
  }

 private:
  /// Null unless a window that slides along a row is cut off or folded back near its ends.
  NodePtr without_borders(const NodePtr& node, const Facts& facts) const {
    const Loop& loop = *node->as_loop();
    if (!has_wide_window(loop.body) || !is_plain(node) ||
        count_values(loop.body) > kMaxBodyValues ||
        any_node(loop.body, [](const Node& inner) { return inner.as<Map>(); }) ||
        facts.proves_less_equal(loop.end - loop.begin, 2 * kReach))
      return nullptr;
    const Motion motion(loop, layouts_);
    if (std::ranges::any_of(array_accesses({loop.body}), [&](const ArrayAccess& access) {
          return motion.pace(access.element) == Pace::Far;
        }))
      return nullptr;

    // A turn is near an end if it is so for windows of no width.
    sym::Substitution narrow;
    for_each_node(loop.body, [&](const NodePtr& inner) {
      if (!inner->as_loop()) return;
      const Expr width = inner->as_loop()->end - inner->as_loop()->begin;
      for (const Symbol symbol : width.symbols()) narrow.emplace(symbol, 0);
    });
    const Expr trips = loop.end - loop.begin;
    if (narrow.contains(loop.index) ||
        std::ranges::any_of(trips.symbols(), [&](Symbol one) { return narrow.contains(one); }))
      return nullptr;
    const auto is_near = [&](Expr gap) {
      return substitute(gap, narrow).as_constant().value_or(kReach + 1) <= kReach;
    };
    Range middle{loop.begin, loop.end};
    Facts inside = facts_inside(facts, *node, loop.body);
    const TurnFinder finder(loop);
    for (const auto& [at, is_worth_a_copy] : finder.turns()) {
      if (!facts.fits(at)) continue;
      if (is_near(at - loop.begin)) {
        middle.begin = facts.simplify(sym::max(middle.begin, at));
        inside.assume_nonnegative(loop.index - at);
      } else if (is_near(loop.end - at)) {
        middle.end = facts.simplify(sym::min(middle.end, at));
        inside.assume_nonnegative(at - 1 - loop.index);
      }
    }
    if ((middle.begin == loop.begin && middle.end == loop.end) || !facts.fits(loop.begin) ||
        !facts.fits(loop.end) || !settings_.decide("split ranges", *node))
      return nullptr;
    std::vector<NodePtr> nodes;
    cut(node, middle, inside, {}, nodes);
    // Wide windows have long ends. With a schedule of their own, no pass reshapes them.
    const NodePtr rest = with_loop(node, *ends(node, middle, facts, false)->as_loop());
    nodes.push_back(
        with_schedule(rest, {.threaded_work = analysis::work_of(rest), .uniform = false}));
    settings_.remark(*node, "range split: in the long part, no window crosses an edge",
                     Remark::Kind::Split);
    return NodeMaker(names_, *node).sequence(std::move(nodes));
  }

  /// The turns of a loop that is long enough to have a middle.
  struct Survey {
    std::vector<Expr> near_begin;
    std::vector<Expr> near_end;
    std::vector<Expr> between;
  };

  static Survey survey(const Loop& loop, const Facts& facts) {
    Survey found;
    const TurnFinder finder(loop);
    if (facts.proves_less_equal(loop.end - loop.begin, 2 * kReach)) return found;
    Facts if_long = facts;
    if_long.assume_nonnegative(loop.end - loop.begin - 2 * kReach - 1);
    for (const auto& [at, is_worth_a_copy] : finder.turns()) {
      if (!is_computable(at, facts)) continue;
      const Expr usual = if_long.simplify(at);
      if (if_long.proves_less_equal(usual - loop.begin, kReach)) {
        if (!facts.proves_less_equal(at, loop.begin)) found.near_begin.push_back(at);
      } else if (if_long.proves_less_equal(loop.end - usual, kReach)) {
        if (!facts.proves_less_equal(loop.end, at)) found.near_end.push_back(at);
      } else if (is_worth_a_copy) {
        found.between.push_back(at);
      }
    }
    return found;
  }

  /// A loop that slides a window along a row can be vectorized once the window is written out.
  NodePtr flattened(const NodePtr& node) const {
    Loop loop = *node->as_loop();
    std::vector<NodePtr> windows;
    for_each_node(loop.body, [&](const NodePtr& inner) {
      if (inner->as_loop()) windows.push_back(inner);
    });
    if (windows.empty() || is_window(loop)) return node;
    const Motion motion(loop, layouts_);
    Traffic traffic;
    for (const auto& [element, writes] : array_accesses(windows))
      traffic.add(motion.pace(element), writes);
    const bool gains = traffic.far == 0 && traffic.all > 0;
    if (!gains && !settings_.advisor) return node;
    const NodePtr flat = with_windows_written_out(loop.body, names_);
    if (flat == loop.body || !settings_.decide("write out windows", *node, gains)) return node;
    loop.body = flat;
    return with_loop(node, loop);
  }

  NodePtr split(const NodePtr& original, const Facts& facts) const {
    if (TurnFinder(*original->as_loop()).turns().empty()) return flattened(original);
    const NodePtr node = with_rotations_as_choices(original, facts);
    const Loop& loop = *node->as_loop();
    Survey turns = survey(loop, facts);
    const int size = count_values(loop.body);
    if (turns.between.size() > kMaxCuts || size > kMaxValuesToCut) turns.between.clear();
    const bool peels = !turns.near_begin.empty() || !turns.near_end.empty();
    if (size > kMaxBodyValues || (!peels && turns.between.empty()) ||
        !settings_.decide("split ranges", *node))
      return flattened(original);

    Range middle{loop.begin, loop.end};
    Facts inside = facts_inside(facts, *node, loop.body);
    for (const Expr& at : turns.near_begin) {
      middle.begin = facts.simplify(sym::max(middle.begin, at));
      inside.assume_nonnegative(loop.index - at);
    }
    for (const Expr& at : turns.near_end) {
      middle.end = facts.simplify(sym::min(middle.end, at));
      inside.assume_nonnegative(at - 1 - loop.index);
    }
    std::vector<NodePtr> nodes;
    cut(flattened(node), middle, inside, turns.between, nodes);
    if (peels) nodes.push_back(ends(node, middle, facts, true));
    settings_.remark(*node, "range split: the long part has no wraparound or test of its index",
                     Remark::Kind::Split);
    return NodeMaker(names_, *node).sequence(std::move(nodes));
  }

  /// Adds a loop for each outcome of the tests that turn at `places`. `inside` holds in the body.
  void cut(const NodePtr& node, Range range, const Facts& inside, std::span<const Expr> places,
           std::vector<NodePtr>& nodes) const {
    const Loop& loop = *node->as_loop();
    if (places.empty()) {
      nodes.push_back(unswitched(with_loop(node, {loop.index, range.begin, range.end,
                                                  iteration(simplify_sequence(loop.body, inside),
                                                            loop.index, loop.index, names_)})));
      return;
    }
    for (const Expr& test : {places.front() - 1 - loop.index, loop.index - places.front()}) {
      if (inside.proves_nonnegative(-1 - test)) continue;
      Facts here = inside;
      here.assume_nonnegative(test);
      cut(node, narrowed(range, test, loop.index), here, places.subspan(1), nodes);
    }
  }

  /// One plain loop serves both ends, which keeps the code small.
  NodePtr ends(const NodePtr& node, Range middle, const Facts& facts, bool are_short) const {
    const NodeMaker make(names_, *node);
    const Loop& loop = *node->as_loop();
    // Both counts are small, even if an empty loop's bounds lie too far apart to subtract.
    const Expr low =
        facts.simplify(sym::min(middle.begin, sym::max(loop.begin, loop.end)) - loop.begin);
    const Expr restart = facts.simplify(sym::max(middle.begin, middle.end));
    const Expr high = facts.simplify(sym::max(loop.end, restart) - restart);
    const Symbol place = names_.symbol();
    const Value position = apply(
        Op::Select, {less(place, low), index(loop.begin + place), index(restart + place - low)});
    const Symbol own = names_.symbol();
    std::vector<NodePtr> body = nodes_of(iteration(loop.body, loop.index, own, names_));
    body.insert(body.begin(), make.block(Let{own, position}));
    const Expr count = are_short ? sym::min(low + high, 2 * kReach) : low + high;
    return make(For{{place, 0, count, make.sequence(std::move(body))}});
  }

  Layouts layouts_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr split_borders(const Function& function, Names& names, const Settings& settings) {
  return RangeSplitter(function, names, settings)
      .visit_borders(function.body, entry_facts(function));
}

NodePtr split_ranges(const Function& function, Names& names, const Settings& settings) {
  return RangeSplitter(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
