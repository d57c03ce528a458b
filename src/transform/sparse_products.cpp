#include "transform/sparse_products.hpp"

#include <algorithm>
#include <deque>

#include "analysis/cost.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "library/sparse_product.hpp"
#include "transform/editing.hpp"
#include "transform/motion.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// All that decides whether a matrix is well-formed.
struct Pattern {
  explicit Pattern(const SparseProduct& product)
      : starts(product.starts),
        columns(product.columns),
        capacity(product.capacity()),
        block_columns(product.block_columns) {}

  std::set<Container> arrays() const { return {starts.origin.container, columns.origin.container}; }
  bool operator==(const Pattern&) const = default;

  View starts;
  View columns;
  Expr capacity;
  Expr block_columns;
};

class SparseExpander {
 public:
  SparseExpander(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function),
        layouts_(layouts_of(function)),
        written_(analysis::effects_of(function.body).writes),
        names_(names),
        settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as<SparseProduct>(); })) return node;
    if (node->as<Sequence>()) return visit_sequence(node, facts);
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  /// A sequence that is being rewritten.
  struct Level {
    std::vector<NodePtr> done;
    NodePtr current;
    /// The verdicts that `done` defines, on patterns that nothing changes.
    std::vector<std::pair<Pattern, Symbol>> verdicts;
  };

  NodePtr visit_sequence(const NodePtr& sequence, Facts facts) {
    Level& level = levels_.emplace_back();
    for (const NodePtr& child : nodes_of(sequence)) {
      level.current = child;
      const std::vector<NodePtr> made =
          child->as<SparseProduct>() ? expand(child, facts) : std::vector{visit(child, facts)};
      level.done.insert(level.done.end(), made.begin(), made.end());
      learn_from(facts, *child);
    }
    const NodePtr result = with_nodes(sequence, std::move(level.done));
    levels_.pop_back();
    return result;
  }

  std::vector<NodePtr> expand(const NodePtr& node, const Facts& facts) {
    const std::optional<std::string_view> reason = reason_for_loops(*node, facts);
    if (!reason) return {node};
    settings_.remark(*node, "sparse product written as loops: " + std::string(*reason));
    using enum library::SparseLoops;
    const auto form = settings_.for_device ? ForTeams : ForThreads;
    return library::expand_sparse_product(*node, verdict_on(*node), form, names_);
  }

  std::optional<std::string_view> reason_for_loops(const Node& node, const Facts& facts) {
    const SparseProduct& product = *node.as<SparseProduct>();
    const DType dtype = product.result.dtype();
    if (settings_.for_device) return "they become kernels";
    if (product.transposes) return "the matrix is stored by columns";
    if (is_whole(dtype) || dtype == DType::Float16) return "no kernel has its type";
    if (!settings_.reorder) return "reorder=False keeps the order of its sums";
    if (product.blocks.dtype() != dtype) return "the matrix has a narrower type than the result";
    for (const View* view : {&product.starts, &product.columns, &product.blocks}) {
      if (!is_dense(*view, facts)) return "the matrix's arrays have gaps";
    }
    if (decide(analysis::is_worth_fusing(product), facts) == true && loop_that_keeps(node))
      return "its rows are short, and they can fuse with their neighbors";
    return std::nullopt;
  }

  bool is_dense(const View& view, const Facts& facts) const {
    const auto layout = layouts_.find(view.origin.container);
    if (layout == layouts_.end()) return false;
    const std::vector<Expr> strides = view.strides(layout->second);
    const Layout dense = dense_layout(view.shape());
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (!facts.proves_equal(dense.shape[axis], 1) &&
          !facts.proves_equal(strides[axis], dense.strides[axis]))
        return false;
    }
    return true;
  }

  /// Finds a verdict that is in scope, or else has the pattern examined. On the CPU, a product that
  /// runs once gets none, and is spared a second pass over its indices.
  std::optional<Symbol> verdict_on(const Node& node) {
    const Pattern pattern(*node.as<SparseProduct>());
    for (const Level& level : levels_) {
      const auto known =
          std::ranges::find(level.verdicts, pattern, &std::pair<Pattern, Symbol>::first);
      if (known != level.verdicts.end()) return known->second;
    }
    Level* const outer = loop_that_keeps(node);
    if (!outer && !settings_.for_device) return std::nullopt;
    const Symbol verdict = names_.symbol();
    const std::vector<NodePtr> examination =
        outer ? examine_ahead(node, verdict) : library::examine_pattern(node, verdict, names_);
    Level& level = outer ? *outer : levels_.back();
    level.done.insert(level.done.end(), examination.begin(), examination.end());
    if (!may_overlap(pattern.arrays(), written_, aliasing_))
      level.verdicts.emplace_back(pattern, verdict);
    return verdict;
  }

  /// Ahead of a loop, the checks in it have not yet shown that the views lie within their arrays.
  std::vector<NodePtr> examine_ahead(const Node& node, Symbol verdict) {
    const Pattern pattern(*node.as<SparseProduct>());
    const auto fits = [&](const View& view, Expr length) {
      const Layout& layout = layouts_.at(view.origin.container);
      Value holds = boolean(true);
      for (const Expr& end : {Expr(0), length - 1}) {
        const Memlet element = view.at({end});
        for (std::size_t axis = 0; axis < layout.shape.size(); ++axis)
          holds = holds && less_equal(0, element.subscripts[axis]) &&
                  less(element.subscripts[axis], layout.shape[axis]);
      }
      return holds;
    };
    const Expr starts = pattern.starts.axes[0].extent;
    const Value is_readable =
        less(0, starts) && fits(pattern.starts, starts) &&
        (less_equal(pattern.capacity, 0) || fits(pattern.columns, pattern.capacity));
    const NodeMaker make(names_, node);
    const Memlet kept{names_.container(DType::Int64), {}};
    const Symbol found = names_.symbol();
    std::vector<NodePtr> examination = library::examine_pattern(node, found, names_);
    examination.push_back(make.block(Store{kept, index(found), std::nullopt}));
    return {make.block(Allocate{kept.container, {}, Placement::Register}),
            make.block(Store{kept, index(1), std::nullopt}),
            make(IfElse{is_readable, make.sequence(std::move(examination)), make.sequence()}),
            make.block(Let{verdict, load(kept)})};
  }

  /// The sequence that holds the outermost loop in which a product's pattern stays the same.
  Level* loop_that_keeps(const Node& node) {
    const std::set<Symbol> used = analysis::symbols_used_in(
        NodeMaker(names_, node).sequence(library::examine_pattern(node, names_.symbol(), names_)));
    const std::set<Container> arrays = Pattern(*node.as<SparseProduct>()).arrays();
    for (Level& level : levels_) {
      if (!is_loop(*level.current)) continue;
      const analysis::Effects effects = analysis::effects_of(level.current);
      const std::set<Symbol> inner = analysis::symbols_defined_in(level.current);
      if (!may_overlap(arrays, effects.writes, aliasing_) &&
          std::ranges::all_of(arrays,
                              [&](Container array) { return aliasing_.is_parameter(array); }) &&
          std::ranges::none_of(used, [&](Symbol symbol) { return inner.contains(symbol); }))
        return &level;
    }
    return nullptr;
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  std::set<Container> written_;
  Names& names_;
  const Settings& settings_;
  std::deque<Level> levels_;  ///< From the outermost.
};

}  // namespace

NodePtr expand_sparse_products(const Function& function, Names& names, const Settings& settings) {
  if (!any_node(function.body, [](const Node& node) { return node.as<SparseProduct>(); }))
    return function.body;
  return SparseExpander(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
