#include <algorithm>
#include <bitset>

#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/editing.hpp"
#include "transform/nests/expansion.hpp"
#include "transform/nests/iterations.hpp"
#include "transform/nests/nests.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

constexpr std::size_t kMaxStatements = 64;
constexpr std::size_t kMaxExpandedArrays = 12;

/// Cheaper work hides in the wait for a recurrence, so it is better left where it is.
bool calls_math(const NodePtr& statement) {
  bool found = false;
  for_each_node(statement, [&](const NodePtr& node) {
    for_each_value(*node, [&](const Value& value) {
      const auto* tasklet = value.as<Tasklet>();
      found |= tasklet && is_float(value.dtype()) &&
               (tasklet->op >= Op::Exp || tasklet->op == Op::Power) &&
               info(tasklet->op).cost >= info(Op::Exp).cost;
    });
  });
  return found;
}

struct Statement {
  NodePtr node;
  bool is_costly;
  analysis::Footprint footprint{node};
  analysis::Effects effects = analysis::effects_of(node);
  std::set<Symbol> symbols = analysis::symbols_used_in(node);
  /// The statements that cannot run, for a block of iterations, before this one has.
  std::bitset<kMaxStatements> followers = {};
  bool is_sequential = false;
  int stage = 0;  ///< Even stages are maps.
};

/// Sorts the statements of a sequential loop into stages, parallel and sequential by turns.
class Stages {
 public:
  Stages(std::vector<Statement> statements, const analysis::Aliasing& aliasing)
      : statements_(std::move(statements)), aliasing_(aliasing) {}

  /// A piece for each stage. `facts` hold inside the loop.
  std::vector<Piece> find(const Loop& loop, const Facts& facts) {
    link(loop, facts);
    close_cycles();
    place();
    std::vector<Piece> pieces;
    for (const Statement& statement : statements_) {
      pieces.resize(std::max<std::size_t>(pieces.size(), statement.stage + 1));
      pieces[statement.stage].push_back(statement.node);
    }
    return pieces;
  }

  bool frees_anything() const { return std::ranges::any_of(statements_, &Statement::is_costly); }

 private:
  bool may_touch_same(const Statement& writer, const Statement& other) const {
    const auto is_written = [&](Container used) {
      return std::ranges::any_of(writer.effects.writes, [&](Container written) {
        return aliasing_.may_overlap(written, used);
      });
    };
    return std::ranges::any_of(other.effects.reads, is_written) ||
           std::ranges::any_of(other.effects.writes, is_written);
  }

  void link(const Loop& loop, const Facts& facts) {
    const analysis::Dependences dependences(aliasing_, facts);
    const std::set<Container> own = analysis::effects_of(loop.body).defined;
    const std::set<Symbol> inner = analysis::symbols_defined_in(loop.body);
    // The `Let`s of other statements differ between two iterations as well.
    for (Statement& each : statements_) each.footprint.inner_symbols = inner;
    for (std::size_t late = 0; late < statements_.size(); ++late) {
      Statement& second = statements_[late];
      for (std::size_t early = 0; early <= late; ++early) {
        Statement& first = statements_[early];
        const auto* let = first.node->as<Let>();
        if (let && second.symbols.contains(let->symbol)) first.followers.set(late);
        // The users of a private variable stay together.
        const auto* made = first.node->as<Allocate>();
        if (made && second.effects.touches(made->container)) {
          first.followers.set(late);
          second.followers.set(early);
        }
        if (!may_touch_same(first, second) && !may_touch_same(second, first)) continue;
        first.followers.set(late);
        if (dependences.may_conflict_ahead(loop.index, first.footprint, second.footprint, own) ||
            dependences.may_conflict_ahead(loop.index, second.footprint, first.footprint, own)) {
          second.followers.set(early);
          first.is_sequential = second.is_sequential = true;
        }
      }
    }
  }

  void close_cycles() {
    for (std::size_t via = 0; via < statements_.size(); ++via) {
      for (Statement& each : statements_) {
        if (each.followers[via]) each.followers |= statements_[via].followers;
      }
    }
    for (std::size_t one = 0; one < statements_.size(); ++one) {
      Statement& statement = statements_[one];
      for (std::size_t other = 0; other < statements_.size(); ++other) {
        statement.is_sequential |= statements_[other].is_sequential && statement.followers[other] &&
                                   statements_[other].followers[one];
      }
      statement.is_costly &= !statement.is_sequential;
    }
  }

  /// Each statement goes as early as it can, but for the `Let`s that no costly one leads to.
  void place() {
    for (bool changed = true; changed;) {
      changed = false;
      for (Statement& each : statements_) {
        if (each.stage % 2 == 0 ? each.is_sequential : each.is_costly) ++each.stage;
        for (std::size_t other = 0; other < statements_.size(); ++other) {
          if (!each.followers[other] || statements_[other].stage >= each.stage) continue;
          statements_[other].stage = each.stage;
          changed = true;
        }
      }
    }
    std::bitset<kMaxStatements> led;
    for (const Statement& each : statements_) {
      if (each.is_costly) led |= each.followers;
    }
    for (std::size_t one = statements_.size(); one-- > 0;) {
      Statement& each = statements_[one];
      if (!each.node->as<Let>() || each.is_costly || each.is_sequential || led[one]) continue;
      std::optional<int> latest;
      for (std::size_t other = 0; other < statements_.size(); ++other) {
        const int stage = statements_[other].stage;
        if (each.followers[other]) latest = std::min(latest.value_or(stage), stage);
      }
      each.stage = latest.value_or(each.stage);
    }
  }

  std::vector<Statement> statements_;
  const analysis::Aliasing& aliasing_;
};

class Splitter {
 public:
  Splitter(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts, bool has_threads) {
    if (!any_node(node, [](const Node& inner) { return inner.as<For>(); })) return node;
    if (const NodePtr result = node->as<For>() ? split(node, facts, has_threads) : nullptr)
      return result;
    has_threads |= is_parallel(*node);
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside, has_threads);
    });
  }

 private:
  /// An inner loop gains only threads, and only if the sequential statements are not loops too.
  static bool may_gain(const Loop& loop, bool has_threads) {
    const std::vector<NodePtr>& body = nodes_of(loop.body);
    if (!has_long_loop(loop.body)) return calls_math(loop.body);
    if (has_threads || std::ranges::all_of(body, has_long_loop)) return false;
    // A time loop is told at once: its nests write the same arrays in every step.
    const auto is_same_each_time = [&](const ArrayAccess& access) {
      return access.writes && !uses(access.element, loop.index);
    };
    return std::ranges::none_of(body, [&](const NodePtr& statement) {
      return has_long_loop(statement) &&
             std::ranges::any_of(array_accesses({statement}), is_same_each_time);
    });
  }

  NodePtr split(const NodePtr& node, const Facts& facts, bool has_threads) {
    const Loop& loop = *node->as_loop();
    const std::vector<NodePtr>& body = nodes_of(loop.body);
    if (body.size() > kMaxStatements || !is_plain(node) || !facts.fits(loop.begin) ||
        !facts.fits(loop.end) || has_few_trips(loop) || !may_gain(loop, has_threads))
      return nullptr;
    const bool is_nest = has_long_loop(loop.body);
    std::vector<Statement> statements;
    statements.reserve(body.size());
    for (const NodePtr& each : body)
      statements.push_back({each, is_nest ? has_long_loop(each) : calls_math(each)});
    Stages stages(std::move(statements), aliasing_);
    const std::vector<Piece> pieces = stages.find(loop, facts_inside(facts, *node, loop.body));
    if (!stages.frees_anything() || pieces.size() < 2) return nullptr;
    for (std::size_t stage = 1; stage < pieces.size(); stage += 2) {
      if (std::ranges::any_of(pieces[stage], has_long_loop)) return nullptr;
    }
    Expansion expansion(pieces, aliasing_);
    if (expansion.array_count() > kMaxExpandedArrays ||
        !settings_.decide("free parallel statements", *node))
      return nullptr;
    settings_.remark(*node, "loop split: its costly statements need no order, and run apart",
                     Remark::Kind::Minor);
    return in_blocks(node, pieces, expansion);
  }

  NodePtr in_blocks(const NodePtr& node, const std::vector<Piece>& pieces, Expansion& expansion) {
    const NodeMaker make(names_, *node);
    const Loop& loop = *node->as_loop();
    const std::int64_t slots =
        settings_.choose(knob("free parallel statements", "block"), *node,
                         std::max<std::int64_t>(machine::capacities().l1_bytes / 128, 4));
    const Symbol block = names_.symbol();
    const Symbol slot = names_.symbol();
    const Expr first = loop.begin + slots * Expr(block);
    std::vector<NodePtr> nodes;
    for (std::size_t stage = 0; stage < pieces.size(); ++stage) {
      auto [allocations, body] =
          expansion.rewrite(pieces[stage], slot, {slots, loop.end - loop.begin}, names_);
      std::ranges::move(allocations, std::back_inserter(nodes));
      if (body.empty()) continue;
      const Loop part{slot, 0, sym::min(slots, loop.end - first),
                      iteration(make.sequence(std::move(body)), loop.index, first + slot, names_)};
      nodes.push_back(stage % 2 == 0 ? make(Map{part, {}}) : with_loop(node, part));
    }
    return make(For{
        {block, 0, sym::ceil_div(loop.end - loop.begin, slots), make.sequence(std::move(nodes))}});
  }

  analysis::Aliasing aliasing_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr free_parallel_statements(const Function& function, Names& names, const Settings& settings) {
  return Splitter(function, names, settings).visit(function.body, entry_facts(function), false);
}

}  // namespace levada::transform
