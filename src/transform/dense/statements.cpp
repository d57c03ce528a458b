#include "transform/dense/statements.hpp"

#include <algorithm>
#include <bitset>
#include <map>
#include <span>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::transform::dense {
namespace {

using namespace ir;
using sym::Facts;

constexpr std::size_t kMostStatements = 24;
/// With more axes, an expanded variable would take as much room as the nest takes time.
constexpr std::size_t kMostExpandedAxes = 2;

/// The difference of two index expressions that `condition` says to be equal, or else unequal.
std::optional<Expr> as_difference(const Value& condition, bool says_equal) {
  if (const Tasklet* opposite = as_tasklet(condition, Op::Not))
    return as_difference(opposite->operands[0], !says_equal);
  const Tasklet* test = as_tasklet(condition, says_equal ? Op::Equal : Op::NotEqual);
  const auto left = test ? as_expr(test->operands[0]) : std::nullopt;
  const auto right = test ? as_expr(test->operands[1]) : std::nullopt;
  return left && right ? std::optional(*left - *right) : std::nullopt;
}

bool is_equality_of(const Value& condition, const Domain& domain, const Facts& facts) {
  const auto difference = as_difference(condition, true);
  return difference && domain.implies(*difference, facts) && domain.implies(-*difference, facts);
}

/// The part of `domain` in which `condition` holds, or more.
Domain where(Domain domain, const Value& condition, const Facts& facts) {
  for (const Expr& row : consequences(condition, true)) domain = domain.with(row);
  for (const Value& part : conjuncts(condition)) {
    const auto difference = as_difference(part, false);
    for (const int sign : {1, -1}) {
      if (difference && domain.implies(sign * *difference, facts))
        domain = domain.with(sign * *difference - 1);
    }
  }
  return domain;
}

class Flattener {
 public:
  Flattener(const Facts& facts, Names& names) : facts_(facts), names_(names) {}

  /// `place` is a statement without a node.
  bool visit(const NodePtr& node, const Statement& place) {
    if (node->as<Sequence>()) {
      return std::ranges::all_of(nodes_of(node),
                                 [&](const NodePtr& child) { return visit(child, place); });
    }
    if (const auto* made = node->as<Allocate>()) return expand(*made, place);
    if (const Loop* loop = node->as_loop()) {
      Statement inside = place;
      inside.around.push_back({next_id_++, node});
      inside.indices.push_back(loop->index);
      inside.domain = place.domain.with(loop->index, {loop->begin, loop->end});
      return visit(loop->body, inside);
    }
    if (const auto* choice = node->as<IfElse>(); choice && !choice->condition->reads_memory) {
      return std::ranges::all_of(std::array{true, false}, [&](bool is_then) {
        Statement inside = place;
        inside.around.push_back({next_id_++, node, is_then});
        inside.domain =
            where(place.domain, is_then ? choice->condition : !choice->condition, facts_);
        return visit(is_then ? choice->then : choice->otherwise, inside);
      });
    }
    if (any_node(node, [](const Node& inner) { return inner.as_loop() || inner.as<Allocate>(); }))
      return false;
    Statement& statement = result.statements.emplace_back(place);
    statement.position = static_cast<int>(result.statements.size());
    statement.node =
        rewrite_tree(node, {.memlet = [&](const Memlet& memlet) {
                       const auto found = homes_.find(memlet.container);
                       if (found == homes_.end()) return memlet;
                       Memlet home = found->second;
                       std::ranges::copy(memlet.subscripts, std::back_inserter(home.subscripts));
                       return home;
                     }});
    return result.statements.size() <= kMostStatements;
  }

  FlatNest result;

 private:
  bool expand(const Allocate& made, const Statement& place) {
    if (place.indices.size() + made.layout.shape.size() > kMostExpandedAxes) return false;
    Memlet home{names_.container(made.container.dtype), {}};
    std::vector<Expr> shape;
    for (const Symbol index : place.indices) {
      const auto range = place.domain.hull(index, place.indices, facts_);
      if (!range || !facts_.fits(range->begin) || !facts_.fits(range->end)) return false;
      home.subscripts.push_back(index - range->begin);
      shape.push_back(sym::max(range->end - range->begin, 0));
    }
    for (const Expr& extent : made.layout.shape) {
      const Symbol element = names_.symbol();
      const auto range =
          place.domain.with(element, {0, extent}).hull(element, place.indices, facts_);
      if (!range || !facts_.fits(range->end)) return false;
      shape.push_back(sym::max(range->end, 0));
    }
    result.expanded.push_back({home.container, dense_layout(shape)});
    homes_.insert_or_assign(made.container, home);
    return true;
  }

  const Facts& facts_;
  Names& names_;
  std::map<Container, Memlet> homes_;
  int next_id_ = 0;
};

Domain with_equal(const Domain& domain, Expr left, Expr right) {
  return domain.with(left - right).with(right - left);
}

class NestWriter {
 public:
  NestWriter(const Facts& facts, Names& names) : facts_(facts), names_(names) {}

  /// The statements share `depth` levels, in which `known` holds.
  std::vector<NodePtr> write(std::span<const Statement> statements, std::size_t depth,
                             const Domain& known) const {
    std::vector<NodePtr> nodes;
    while (!statements.empty()) {
      const Statement& first = statements.front();
      std::size_t count = 1;
      while (depth < first.around.size() && count < statements.size() &&
             depth < statements[count].around.size() &&
             statements[count].around[depth].id == first.around[depth].id)
        ++count;
      nodes.push_back(write_group(statements.first(count), depth, known));
      statements = statements.subspan(count);
    }
    return nodes;
  }

 private:
  static std::vector<Symbol> indices_from(const Statement& statement, std::size_t depth) {
    std::vector<Symbol> indices;
    for (std::size_t level = statement.around.size(); level-- > depth;) {
      if (const Loop* loop = statement.around[level].node->as_loop())
        indices.push_back(loop->index);
    }
    return indices;
  }

  /// Those of `rows` that hold for all of `group`, and do not follow from `known`.
  Domain common(const Domain& rows, std::span<const Statement> group, const Domain& known) const {
    Domain result;
    for (const Expr& row : rows.rows()) {
      if (std::ranges::all_of(
              group, [&](const Statement& each) { return each.domain.implies(row, facts_); }))
        result = result.with(row);
    }
    return result.pruned(facts_, known);
  }

  NodePtr write_group(std::span<const Statement> group, std::size_t depth,
                      const Domain& known) const {
    const Statement& first = group.front();
    Domain limits = first.limits;
    for (const Symbol index : indices_from(first, depth)) limits = limits.apart_from(index);
    const Domain guard = common(limits, group, known);
    const NodePtr node =
        depth == first.around.size() ? first.node : write_level(group, depth, known.with(guard));
    const NodeMaker make(names_, *node);
    return guard.rows().empty()
               ? node
               : make(IfElse{guard.condition(), make.sequence({node}), make.sequence()});
  }

  NodePtr write_level(std::span<const Statement> group, std::size_t depth,
                      const Domain& known) const {
    const Level& level = group.front().around[depth];
    const NodeMaker make(names_, *level.node);
    if (const auto* choice = level.node->as<IfElse>()) {
      return make(IfElse{level.is_then ? choice->condition : !choice->condition,
                         make.sequence(write(group, depth + 1, known)), make.sequence()});
    }
    Loop loop = *level.node->as_loop();
    const Domain own = Domain().with(loop.index, {loop.begin, loop.end});
    Domain candidates;
    for (const Statement& each : group) {
      if (each.limits.rows().empty()) continue;
      const Domain shadow = each.domain.projected(indices_from(each, depth + 1));
      for (const Expr& row : shadow.rows()) {
        if (unit_slope(row, loop.index).value_or(0) != 0) candidates = candidates.with(row);
      }
    }
    const Domain narrower = common(candidates, group, known.with(own));
    if (!narrower.rows().empty()) {
      Range range{loop.begin, loop.end};
      for (const Expr& row : narrower.rows()) range = narrowed(range, row, loop.index);
      range = own.with(narrower).pruned(facts_, known).range(loop.index).value_or(range);
      loop.begin = range.begin;
      loop.end = range.end;
    }
    loop.body =
        make.sequence(write(group, depth + 1, known.with(loop.index, {loop.begin, loop.end})));
    return with_loop(level.node, loop);
  }

  const Facts& facts_;
  Names& names_;
};

}  // namespace

Statement Statement::limited_to(const Domain& part) const {
  Statement result = *this;
  result.domain = domain.with(part);
  result.limits = limits.with(part);
  return result;
}

std::vector<ArrayAccess> Statement::accesses() const {
  std::vector<ArrayAccess> found;
  for_each_node(node, [&](const NodePtr& inner) {
    analysis::for_each_access(*inner, [&](const analysis::Access& access) {
      ArrayAccess one{{access.container, *access.subscripts}, access.writes};
      if (std::ranges::count(found, one) == 0) found.push_back(std::move(one));
    });
  });
  return found;
}

std::optional<Value> Statement::condition(const Facts& facts) const {
  Value all = boolean(true);
  for (const Level& level : around) {
    const auto* choice = level.node->as<IfElse>();
    if (!choice) continue;
    for (const Value& part : conjuncts(level.is_then ? choice->condition : !choice->condition)) {
      // The part holds if a consequence of its opposite does not.
      const auto is_refuted = [&](Expr row) { return domain.implies(-1 - row, facts); };
      const std::vector<Expr> opposite = consequences(part, false);
      if (std::ranges::none_of(opposite, is_refuted) && !is_equality_of(part, domain, facts))
        all = all && part;
    }
  }
  bool is_fixed = true;
  for_each_symbol(all, [&](Symbol used) { is_fixed &= std::ranges::count(indices, used) == 0; });
  return is_fixed ? std::optional(all) : std::nullopt;
}

std::optional<FlatNest> flatten(const NodePtr& nest, const Facts& facts, Names& names) {
  Flattener flattener(facts, names);
  if (!flattener.visit(nest, {})) return std::nullopt;
  return std::move(flattener.result);
}

bool may_precede(const Statement& first, const Statement& second, const Facts& facts, Names& names,
                 const Question& question) {
  std::vector<std::pair<Memlet, Memlet>> pairs;
  for (const ArrayAccess& one : first.accesses()) {
    for (const ArrayAccess& other : second.accesses()) {
      if (one.element.container == other.element.container && (one.writes || other.writes) &&
          (!question.counts || question.counts(one, other)))
        pairs.emplace_back(one.element, other.element);
    }
  }
  if (pairs.empty()) return false;

  sym::Substitution later;
  for (const Symbol index : second.indices) later.emplace(index, names.symbol());
  Domain both = first.domain.with(second.domain.substituted(later));
  if (question.row) both = both.with(question.row(later));
  return std::ranges::any_of(pairs, [&](const auto& pair) {
    Domain meeting = both;
    for (std::size_t axis = 0; axis < pair.first.subscripts.size(); ++axis) {
      meeting = with_equal(meeting, pair.first.subscripts[axis],
                           substitute(pair.second.subscripts[axis], later));
    }
    if (meeting.is_empty(facts)) return false;
    for (std::size_t level = 0; level < std::min(first.around.size(), second.around.size()) &&
                                first.around[level].id == second.around[level].id;
         ++level) {
      const Loop* loop = first.around[level].node->as_loop();
      if (!loop) continue;
      const Expr next = later.at(loop->index);
      if (!meeting.with(next - loop->index - 1).is_empty(facts)) return true;
      meeting = with_equal(meeting, next, loop->index);
    }
    return first.position < second.position && !meeting.is_empty(facts);
  });
}

bool may_precede_apart(const Statement& first, const Statement& second, Symbol index,
                       const Facts& facts, Names& names) {
  return std::ranges::any_of(std::array{1, -1}, [&](int sign) {
    const auto is_apart = [&](const sym::Substitution& later) {
      return sign * (later.at(index) - index) - 1;
    };
    return may_precede(first, second, facts, names, {.row = is_apart});
  });
}

bool is_carried(const Statements& statements, Symbol index, const Facts& facts, Names& names) {
  return std::ranges::any_of(statements, [&](const Statement& first) {
    return std::ranges::any_of(statements, [&](const Statement& second) {
      return may_precede_apart(first, second, index, facts, names);
    });
  });
}

std::vector<Statements> distributed(const Statements& statements, const Facts& facts,
                                    Names& names) {
  const std::size_t count = statements.size();
  if (count > kMostStatements) return {statements};
  std::vector<std::bitset<kMostStatements>> needs(count);
  for (std::size_t late = 0; late < count; ++late) {
    for (std::size_t early = 0; early < count; ++early)
      needs[late][early] =
          early == late || may_precede(statements[early], statements[late], facts, names);
  }
  for (std::size_t via = 0; via < count; ++via) {
    for (auto& each : needs) {
      if (each[via]) each |= needs[via];
    }
  }
  std::vector<Statements> groups;
  for (std::bitset<kMostStatements> done; done.count() < count;) {
    // The members of a cycle have the same needs.
    const auto cycle_of = [&](std::size_t one) {
      std::bitset<kMostStatements> members;
      for (std::size_t other = 0; other < count; ++other)
        members[other] = needs[other] == needs[one];
      return members;
    };
    std::size_t next = 0;
    while (done[next] || (needs[next] & ~done) != cycle_of(next)) ++next;
    Statements& group = groups.emplace_back();
    for (std::size_t member = 0; member < count; ++member) {
      if (!done[member] && needs[next][member]) group.push_back(statements[member]);
    }
    done |= needs[next];
  }
  return groups;
}

std::vector<NodePtr> write_nest(Statements statements, const Facts& facts, Names& names) {
  std::erase_if(statements, [&](const Statement& each) {
    return !each.limits.rows().empty() && each.domain.is_empty(facts);
  });
  std::ranges::stable_sort(statements, {}, &Statement::position);
  return NestWriter(facts, names).write(statements, 0, {});
}

}  // namespace levada::transform::dense
