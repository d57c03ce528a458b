#include "transform/dense/dense.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/dense/blocks.hpp"
#include "transform/dense/kernel.hpp"
#include "transform/dense/panels.hpp"
#include "transform/dense/plain_form.hpp"
#include "transform/editing.hpp"
#include "transform/nests/nests.hpp"
#include "transform/passes.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using namespace dense;
using sym::Facts;
using Nodes = std::vector<NodePtr>;

constexpr int kMostNodes = 200;
/// With fewer rows, columns or terms, too little is reused to pay for packing.
constexpr std::int64_t kLeastSide = 8;
/// The elements that a variable may be expanded to. The written loops needed no memory at all.
constexpr double kMostScratch = 1 << 25;
/// A deeper block makes the product faster, and leaves more work outside it.
constexpr std::int64_t kMostPivots = 48;
constexpr std::int64_t kMostRows = 64;

/// In floats, which cannot overflow.
Value volume_of(const std::vector<Expr>& extents) {
  Value volume = real(1);
  for (const Expr& extent : extents) volume = apply(Op::Multiply, {volume, as_real(extent)});
  return volume;
}

int levels_of(const Node& node) {
  int inner = 0;
  for_each_child(node, [&](const NodePtr& child) { inner = std::max(inner, levels_of(*child)); });
  return inner + (node.as_loop() ? 1 : 0);
}

/// Whether the statement has enough iterations along each index, and `least` in all.
Value is_large(const Statement& statement, double least, const Facts& facts) {
  Value condition = boolean(true);
  std::vector<Expr> extents;
  for (const Symbol each : statement.indices) {
    const auto range = statement.domain.hull(each, statement.indices, facts);
    if (!range || !facts.fits(range->begin) || !facts.fits(range->end)) return boolean(false);
    const Value is_long = less_equal(kLeastSide, extents.emplace_back(range->end - range->begin));
    if (decide(is_long, facts) == false) return boolean(false);
    condition = condition && is_long;
  }
  return condition && apply(Op::LessEqual, {real(least), volume_of(extents)});
}

/// Writes the version of one nest for large sizes.
class NestTiler {
 public:
  NestTiler(const Node& nest, const Layouts& layouts, Names& names, const Settings& settings,
            Shelf& shelf)
      : nest_(nest),
        layouts_(layouts),
        names_(names),
        make_(names, nest),
        settings_(settings),
        shelf_(shelf) {}

  /// When the version pays. It is false if there is nothing to gain.
  const Value& gains() const { return gains_; }

  Nodes with_products(const Statements& statements, const Facts& facts) {
    return write(distributed(statements, facts, names_), facts, [&](const Statements& group) {
      const auto update = as_product(group, facts);
      if (update) {
        const Value is_worthwhile = is_large(group.front(), least_work() / 4, facts);
        return pays("tile sums", is_worthwhile) ? kernel(*update, 0, facts) : Nodes{};
      }
      if (Nodes blocks = in_blocks_of_pivots(group, facts); !blocks.empty()) return blocks;
      const auto panel = as_panel(group, layouts_, facts, names_);
      return panel && pays("tile sums", is_large(panel->deepest, least_work(), facts))
                 ? in_panels(*panel, facts)
                 : Nodes{};
    });
  }

  /// For a loop in order that holds sums along rows.
  Nodes in_blocks_of_rows(const Statements& statements, const Facts& facts) {
    const auto is_dot = [&](const Statement& each) {
      if (each.indices.size() != 2 || depth_of(each) != each.indices.back()) return false;
      // Where sums may be reordered, rows of one length are better shared out whole.
      return !settings_.reorder ||
             !each.domain.on(each.indices[0]).on(each.indices[1]).rows().empty();
    };
    const auto dot = std::ranges::find_if(statements, is_dot);
    if (dot == statements.end()) return {};
    const Value is_worthwhile = is_large(*dot, 4 * least_work(), facts);
    const Range all{nest_.as_loop()->begin, nest_.as_loop()->end};
    const auto rows = std::min(kMostRows, machine::capacities().l1_bytes / 32);
    const auto groups_for = [&](Range block, const Facts& inside) {
      return distributed(pieces_by_rows(statements, block, inside), inside, names_);
    };
    const auto frees_dots = [&](Range block, const Facts& inside) {
      return std::ranges::any_of(groups_for(block, inside), [&](const Statements& group) {
        return std::ranges::any_of(group, is_dot) &&
               !is_carried(group, group.front().indices.front(), inside, names_);
      });
    };
    if (as_boolean(is_worthwhile) == false || !holds_in_blocks(all, rows, facts, frees_dots) ||
        !pays("block rows", is_worthwhile))
      return {};
    settings_.remark(nest_, "rows taken in blocks, whose sums run side by side");
    const std::int64_t size = settings_.choose(knob("block rows", "rows"), nest_, rows);
    return in_blocks(all, size, facts, [&](Range block, const Facts& inside) {
      Nodes nodes;
      for (Statements& group : groups_for(block, inside)) {
        // With one test ahead of all rows, none needs a test for an empty sum.
        Statement& first = group.front();
        if (group.size() == 1) first = first.limited_to(first.domain.projected(first.indices));
        std::ranges::copy(write_nest(group, inside, names_), std::back_inserter(nodes));
      }
      return nodes;
    });
  }

 private:
  template <class Result>
  using OfBlock = std::function<Result(Range, const Facts&)>;

  static double least_work() {
    return static_cast<double>(machine::capacities().least_threaded_work);
  }

  bool pays(std::string_view transformation, const Value& condition) {
    if (as_boolean(condition) == false || !settings_.decide(transformation, nest_)) return false;
    gains_ = gains_ || condition;
    return true;
  }

  /// The groups for which `special` has no code become loops again, neighbors sharing theirs.
  Nodes write(const std::vector<Statements>& groups, const Facts& facts,
              const std::function<Nodes(const Statements&)>& special) {
    Nodes nodes;
    Statements waiting;
    const auto flush = [&] {
      std::ranges::copy(write_nest(std::exchange(waiting, {}), facts, names_),
                        std::back_inserter(nodes));
    };
    for (const Statements& group : groups) {
      const Nodes own = special(group);
      if (!own.empty()) flush();
      if (own.empty()) waiting.insert(waiting.end(), group.begin(), group.end());
      nodes.insert(nodes.end(), own.begin(), own.end());
    }
    flush();
    return nodes;
  }

  std::optional<Update> as_product(const Statements& group, const Facts& facts) {
    if (group.size() != 1) return std::nullopt;
    return as_update(group.front(), layouts_, facts, names_, settings_.reorder);
  }

  Nodes kernel(const Update& update, std::int64_t most_depth, const Facts& facts) {
    settings_.remark(nest_, "sums on line " + std::to_string(update.store->location.line) +
                                " computed in tiles that stay in registers");
    const NodePtr code =
        make_.sequence(write_kernel(update, most_depth, nest_, layouts_, facts, names_, settings_));
    return {make_(IfElse{update.condition, make_.sequence({shelf_.put(code, layouts_, names_)}),
                         make_.sequence()})};
  }

  Nodes in_panels(const Panel& panel, const Facts& facts) {
    settings_.remark(nest_, "updates on line " + std::to_string(panel.deepest.node->location.line) +
                                " done in vectors, on a copy of a few columns at a time");
    const NodePtr code = make_.sequence(write_panels(panel, nest_, facts, names_, settings_));
    return {shelf_.put(code, layouts_, names_)};
  }

  bool holds_in_blocks(Range all, std::int64_t size, Facts facts, const OfBlock<bool>& test) {
    const Symbol first = names_.symbol();
    facts.declare_index(first, all.begin, all.end);
    return test({first, Expr(first) + size}, facts);
  }

  Nodes in_blocks(Range all, std::int64_t size, Facts facts, const OfBlock<Nodes>& contents) {
    const Symbol block = names_.symbol();
    const Symbol first = names_.symbol();
    facts.declare_index(first, all.begin, all.end);
    Nodes body = contents({first, Expr(first) + size}, facts);
    body.insert(body.begin(), make_.block(Let{first, index(all.begin + size * Expr(block))}));
    const Expr blocks = sym::ceil_div(all.end - all.begin, size);
    return {make_(For{{block, 0, blocks, make_.sequence(std::move(body))}})};
  }

  Nodes in_blocks_of_pivots(const Statements& cycle, const Facts& facts) {
    const auto staging = staged_by_pivots(cycle, facts, names_);
    if (!staging) return {};
    // Sums over whole columns make the work inside a block dearer.
    const auto is_deep = [](const Statement& each) { return each.indices.size() == 3; };
    const bool has_dots = std::ranges::any_of(staging->statements, [&](const auto& each) {
      return is_deep(each.statement) && depth_of(each.statement) &&
             !each.stage.uses(*depth_of(each.statement));
    });
    const std::int64_t usual =
        std::min(kMostPivots / (has_dots ? 2 : 1), machine::capacities().l1_bytes / 64);
    const Value is_worthwhile =
        is_large(staging->statements.front().statement, 8 * least_work(), facts) &&
        less_equal(3 * usual, staging->range.end - staging->range.begin);
    const auto groups_for = [&](Range block, const Facts& inside) {
      return distributed(pieces_by_places(*staging, block, inside), inside, names_);
    };
    const auto has_product = [&](Range block, const Facts& inside) {
      return std::ranges::any_of(groups_for(block, inside), [&](const Statements& group) {
        return as_product(group, inside) || as_panel(group, layouts_, inside, names_);
      });
    };
    if (as_boolean(is_worthwhile) == false ||
        !holds_in_blocks(staging->range, usual, facts, has_product) ||
        !pays("block pivots", is_worthwhile))
      return {};
    settings_.remark(nest_, "pivots taken in blocks, each of which is applied to the rest at once");
    const std::int64_t size = settings_.choose(knob("block pivots", "pivots"), nest_, usual);
    return in_blocks(staging->range, size, facts, [&](Range block, const Facts& inside) {
      return write_block(groups_for(block, inside), size, inside);
    });
  }

  /// Two triangles of one product, as the written loops of a factorization may have, are joined.
  Nodes write_block(const std::vector<Statements>& groups, std::int64_t size, const Facts& facts) {
    Nodes nodes;
    std::vector<std::optional<Update>> updates;
    for (const Statements& group : groups) updates.push_back(as_product(group, facts));
    for (std::size_t place = 0; place < groups.size(); ++place) {
      std::optional<Update> update = updates[place];
      if (update && place + 1 < groups.size() && updates[place + 1] &&
          !may_precede(groups[place].front(), groups[place + 1].front(), facts, names_)) {
        if (auto both = joined(*update, *updates[place + 1], facts)) {
          update = std::move(both);
          ++place;
        }
      }
      const auto panel = update ? std::nullopt : as_panel(groups[place], layouts_, facts, names_);
      std::ranges::copy(update  ? kernel(*update, size, facts)
                        : panel ? in_panels(*panel, facts)
                                : write_nest(groups[place], facts, names_),
                        std::back_inserter(nodes));
    }
    return nodes;
  }

  const Node& nest_;
  const Layouts& layouts_;
  Names& names_;
  NodeMaker make_;
  const Settings& settings_;
  Shelf& shelf_;
  Value gains_ = boolean(false);
};

class NestFinder {
 public:
  NestFinder(const Function& function, Names& names, const Settings& settings, Shelf& shelf)
      : aliasing_(function),
        layouts_(layouts_of(function)),
        names_(names),
        settings_(settings),
        shelf_(shelf) {}

  NodePtr visit(const NodePtr& node, const Facts& facts, bool is_in_map) {
    const int levels = levels_of(*node);
    if (levels < 2) return node;
    const bool has_rows = levels == 2 && node->as<For>() && !is_in_map;
    if (node->as_loop() && (levels == 3 || has_rows) && is_suitable(node)) {
      if (const NodePtr result = with_version(node, has_rows, facts)) return result;
    }
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside, is_in_map || node->schedule());
    });
  }

 private:
  /// Whether it is small and plain, and writes nothing that it also knows by another name.
  bool is_suitable(const NodePtr& nest) const {
    if (has_more_nodes(nest, kMostNodes) || !is_plain(nest)) return false;
    const analysis::Effects effects = analysis::effects_of(nest);
    std::set<Container> touched = effects.reads;
    touched.insert(effects.writes.begin(), effects.writes.end());
    return std::ranges::none_of(effects.writes, [&](Container written) {
      return std::ranges::any_of(touched, [&](Container other) {
        return other != written && aliasing_.may_overlap(written, other);
      });
    });
  }

  NodePtr with_version(const NodePtr& nest, bool has_rows, const Facts& facts) try {
    const NodePtr plain = in_plain_form(nest, facts, aliasing_, names_);
    const auto flat = plain ? flatten(plain, facts, names_) : std::nullopt;
    if (!flat || std::ranges::none_of(flat->statements, [&](const Statement& each) {
          return std::ssize(each.indices) == (has_rows ? 2 : 3) && depth_of(each);
        }))
      return nullptr;

    const NodeMaker make(names_, *nest);
    Nodes nodes;
    Value has_room = boolean(true);
    for (const Allocate& made : flat->expanded) {
      layouts_.emplace(made.container, made.layout);
      nodes.push_back(make.block(made));
      has_room =
          has_room && apply(Op::LessEqual, {volume_of(made.layout.shape), real(kMostScratch)});
    }
    NestTiler tiler(*plain, layouts_, names_, settings_, shelf_);
    std::ranges::copy(has_rows ? tiler.in_blocks_of_rows(flat->statements, facts)
                               : tiler.with_products(flat->statements, facts),
                      std::back_inserter(nodes));
    if (as_boolean(tiler.gains()) == false) return nullptr;
    return make(IfElse{tiler.gains() && has_room, make.sequence(nodes), make.sequence({nest})});
  } catch (const sym::Overflow&) {
    return nullptr;
  }

  analysis::Aliasing aliasing_;
  Layouts layouts_;
  Names& names_;
  const Settings& settings_;
  Shelf& shelf_;
};

}  // namespace

NodePtr tile_sums(const Function& function, Names& names, const Settings& settings, Shelf& shelf) {
  if (levels_of(*function.body) < 2) return function.body;
  Function result = function;
  result.body = NestFinder(function, names, settings, shelf)
                    .visit(function.body, entry_facts(function), false);
  if (result.body == function.body) return function.body;
  // What is left of the nests is brought to the normal form again.
  const Settings quiet{.reorder = settings.reorder};
  result.body = simplify(result, names);
  result.body = find_parallel_loops(result, names, quiet);
  return order_loops(result, names, quiet);
}

}  // namespace levada::transform
