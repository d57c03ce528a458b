#include "transform/idioms/idioms.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/reach.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/accumulators.hpp"
#include "transform/backing.hpp"
#include "transform/editing.hpp"
#include "transform/estimates.hpp"
#include "transform/idioms/panels.hpp"
#include "transform/idioms/widening.hpp"
#include "transform/motion.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using namespace idioms;
using sym::Facts;

/// With fewer rows, columns or terms, too little is reused to pay for the trip through memory.
constexpr double kLeastSide = 5;
/// The elements in one temporary matrix. The written loops may have needed no memory at all.
constexpr std::int64_t kMostScratch = std::int64_t{1} << 25;
/// The sums of one nest that become products.
constexpr std::size_t kMostSums = 4;

Value at_most(const Value& left, const Value& right) { return apply(Op::LessEqual, {left, right}); }

/// As `size_of`, in floats, which cannot overflow.
Value rough_size(const Axes& axes) {
  Value size = real(1);
  for (const Axis& axis : axes) size = times(size, as_real(sym::max(axis.extent(), 0)));
  return size;
}

/// The box around all the iterations of a sum.
MatrixForm box_of(const MatrixForm& form) {
  const Axis& outer = form.rows.front();
  MatrixForm box = panel_of(form, outer.begin, outer.end);
  // With its ends exchanged, the range of rows yields the terms that any row takes.
  box.depth = panel_of(form, outer.end - 1, outer.begin + 1).depth;
  return box;
}

Axes inner_rows(const MatrixForm& form) { return {form.rows.begin() + 1, form.rows.end()}; }

bool packs_left(const MatrixForm& form) {
  return std::ranges::any_of(form.products, [&](const Factors& product) {
    return needs_packing(product.left, form.rows, form.depth);
  });
}

bool is_surely_thin(const MatrixForm& box, const Facts& facts) {
  return std::ranges::any_of(std::array{&box.rows, &box.columns, &box.depth},
                             [&](const Axes* axes) {
                               double most = 1;
                               for (const Axis& axis : *axes)
                                 most *= static_cast<double>(facts.interval(axis.extent()).high);
                               return most < kLeastSide;
                             });
}

/// Whether the product pays, and its temporaries are within bounds. Then no loop of it is empty.
Value is_worthwhile(const MatrixForm& box) {
  const Value rows = rough_size(box.rows);
  const Value columns = rough_size(box.columns);
  const Value depth = rough_size(box.depth);
  const double least_work = static_cast<double>(machine::capacities().least_threaded_work) / 4;
  Value condition = at_most(real(least_work), times(times(rows, columns), depth));
  for (const Value& side : {rows, columns, depth})
    condition = condition && at_most(real(kLeastSide), side);

  const auto require_room = [&](const Value& elements) {
    condition = condition && at_most(elements, real(kMostScratch));
  };
  const Value least_rows = box.rows.size() == 1 ? real(kLeastSide) : rough_size(inner_rows(box));
  require_room(times(least_rows, packs_left(box) ? apply(Op::Add, {columns, depth}) : columns));
  for (const Factors& product : box.products) {
    if (needs_packing(product.right, box.depth, box.columns)) require_room(times(depth, columns));
  }
  return condition;
}

/// How many iterations of the outermost loop to serve with one product.
Expr panel_height(const MatrixForm& form, bool for_device, std::int64_t chosen) {
  const MatrixForm box = box_of(form);
  const machine::Capacities& machine = machine::capacities();
  const std::int64_t cached =
      for_device ? kMostScratch : machine.l2_bytes / size_in_bytes(form.sum.term.dtype());
  const auto side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(cached)));
  const Expr inner = size_of(inner_rows(box));
  const Expr scratch = size_of(box.columns) + (packs_left(box) ? size_of(box.depth) : Expr(0));
  if (chosen != 0) return sym::min(chosen, floor_div(floor_div(kMostScratch, scratch), inner));
  // Every panel reads all of the right factor, so a tall one is best, or one that fills the caches.
  Expr rows = sym::max(3 * side, floor_div(cached * machine.processors / 2, scratch));
  // Half of a panel's block on the diagonal is wasted, or is left to the written loops.
  if (form.has_ragged_columns)
    rows = sym::min(rows, sym::max(side / 4, floor_div(size_of(box.rows), 6)));
  rows = sym::min(rows, floor_div(kMostScratch, scratch));
  const Expr height = floor_div(rows, inner);
  const std::int64_t ragged_height = for_device ? 64 : std::max<std::int64_t>(side / 12, 2);
  return form.has_ragged_depth ? sym::min(height, ragged_height) : height;
}

bool is_negative_zero_free(const Value& value) {
  const auto* literal = value.as<Constant>();
  const auto is_plain = [](double part) { return part != 0 || !std::signbit(part); };
  return literal && is_plain(literal->number.real()) && is_plain(literal->number.imag());
}

bool has_loops(const NodePtr& node, int depth) {
  if (node->as_loop() && --depth == 0) return true;
  bool is_found = false;
  for_each_child(*node,
                 [&](const NodePtr& child) { is_found = is_found || has_loops(child, depth); });
  return is_found;
}

class ProductRecognizer {
 public:
  ProductRecognizer(const Function& function, Names& names, const Settings& settings)
      : function_(function),
        aliasing_(function),
        layouts_(layouts_of(function)),
        reaches_(function),
        names_(names),
        settings_(settings) {
    for_each_node(function.body, [&](const NodePtr& node) {
      const auto* store = node->as<Store>();
      if (store && (store->combine == Op::Add || is_negative_zero_free(store->value))) return;
      analysis::for_each_access(*node, [&](const analysis::Access& access) {
        if (!access.writes) return;
        for (Container origin : aliasing_.origins(access.container)) freely_written_.insert(origin);
      });
    });
  }

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!has_loops(node, 3)) return node;
    if (const auto faster = node->as_loop() ? with_products(node, facts) : std::nullopt) {
      const NodeMaker make(names_, *node);
      return make(IfElse{faster->condition, make.sequence(faster->nodes), make.sequence({node})});
    }
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  /// What may run in place of a nest, if `condition` holds.
  struct Version {
    Value condition;
    std::vector<NodePtr> nodes;
  };

  std::optional<Version> with_products(const NodePtr& nest, const Facts& facts) try {
    std::vector<Sum> sums = find_sums(nest, facts, aliasing_);
    std::erase_if(sums, [&](const Sum& sum) {
      return (!settings_.reorder && depends_on_order(Op::Add, sum.term.dtype())) ||
             shows_unrounded_products(sum, function_, aliasing_);
    });
    if (auto version = in_panels(nest, sums, facts)) return version;
    // The outermost loop may be the one that is summed over.
    for (const Sum& sum : sums) {
      const auto turned =
          sum.around.empty() ? with_terms_innermost(sum, facts, names_) : std::nullopt;
      if (!turned) continue;
      auto version = in_panels(*turned, find_sums(*turned, facts, aliasing_), facts);
      if (!version) continue;
      version->nodes.push_back(without_stores(nest, {sum.store}, names_));
      return version;
    }
    return std::nullopt;
  } catch (const sym::Overflow&) {
    return std::nullopt;
  }

  std::optional<Version> in_panels(const NodePtr& nest, const std::vector<Sum>& sums,
                                   const Facts& facts) {
    std::vector<MatrixForm> forms;
    for (const Sum& sum : sums) {
      if (sum.around.empty() || forms.size() == kMostSums || is_shared_total(sum)) continue;
      const auto form = as_matrix_form(sum, names_);
      if (form && !is_surely_thin(box_of(*form), facts) && can_run_ahead(*form, facts))
        forms.push_back(*form);
    }
    if (forms.empty() || !settings_.decide("recognize products", *nest)) return std::nullopt;
    const std::int64_t chosen = settings_.choose(knob("recognize products", "rows"), *nest, 0);

    const Loop& loop = *nest->as_loop();
    const NodeMaker make(names_, *nest);
    Version version{boolean(true), {}};
    const Expr trips = loop.end - loop.begin;
    Expr tallest = trips;
    for (const MatrixForm& form : forms) {
      version.condition = version.condition && is_worthwhile(box_of(form));
      tallest = sym::min(tallest, panel_height(form, settings_.for_device, chosen));
      settings_.remark(*nest, "sums on line " + std::to_string(form.sum.store->location.line) +
                                  " computed as a matrix product");
    }
    // As tasklets, these are not written out in every subscript.
    const auto name = [&](std::vector<NodePtr>& nodes, Op op, Expr first, Expr second) {
      const Symbol symbol = names_.symbol();
      nodes.push_back(make.block(Let{symbol, apply(op, {index(first), index(second)})}));
      return Expr(symbol);
    };
    const Expr most = name(version.nodes, Op::Maximum, tallest, 1);
    const Expr panels = name(version.nodes, Op::Maximum, sym::ceil_div(trips, most), 1);
    const Expr height = name(version.nodes, Op::Maximum, sym::ceil_div(trips, panels), 1);
    const Symbol panel = names_.symbol();
    std::vector<NodePtr> body;
    const Expr first = name(body, Op::Maximum, loop.begin + height * panel, loop.begin);
    const Expr last = name(body, Op::Minimum, first + height, loop.end);
    append_panel(body, with_loop(nest, {loop.index, first, last, loop.body}), forms);
    version.nodes.push_back(loop_around(body, {panel, 0, panels, nullptr}, false, *nest, names_));
    return version;
  }

  /// Appends the products for `part`, a stretch of the nest, and then what is left of it.
  void append_panel(std::vector<NodePtr>& body, const NodePtr& part,
                    const std::vector<MatrixForm>& forms) {
    std::map<NodePtr, std::vector<NodePtr>> additions;
    std::set<NodePtr> stores;
    for (const MatrixForm& form : forms) {
      const MatrixForm panel = panel_of(form, part->as_loop()->begin, part->as_loop()->end);
      const Container totals = names_.container(form.sum.term.dtype());
      std::ranges::copy(compute_totals(panel, totals, layouts_, names_), std::back_inserter(body));
      std::ranges::copy(add_totals(form, panel, totals, may_hold_negative_zero(form.sum), names_),
                        std::back_inserter(additions[form.sum.loops.front()]));
      stores.insert(form.sum.store);
    }
    const std::function<NodePtr(const NodePtr&)> with_additions = [&](const NodePtr& node) {
      if (!node->as<Sequence>()) return ir::map_children(node, with_additions);
      std::vector<NodePtr> nodes;
      for (const NodePtr& child : nodes_of(node)) {
        if (const auto found = additions.find(child); found != additions.end())
          std::ranges::copy(found->second, std::back_inserter(nodes));
        nodes.push_back(with_additions(child));
      }
      return with_nodes(node, std::move(nodes));
    };
    body.push_back(without_stores(with_additions(part), stores, names_));
  }

  /// Whether the target is a variable in which a loop further out may be gathering a greater sum.
  static bool is_shared_total(const Sum& sum) {
    return sum.target().subscripts.empty() &&
           !analysis::effects_of(sum.around.back()).defined.contains(sum.target().container);
  }

  bool may_hold_negative_zero(const Sum& sum) const {
    return std::ranges::any_of(aliasing_.origins(sum.target().container), [&](Container origin) {
      return aliasing_.is_parameter(origin) || freely_written_.contains(origin);
    });
  }

  /// Whether the factors of any panel exist before it, and keep their values until it is over.
  bool can_run_ahead(const MatrixForm& form, Facts facts) {
    const NodePtr& nest = form.sum.around.front();
    const Loop& loop = *nest->as_loop();
    const Symbol first = names_.symbol();
    const Symbol last = names_.symbol();
    facts.declare_index(first, loop.begin, loop.end);
    facts.declare_index(last, Expr(first) + 1, loop.end + 1);
    const MatrixForm panel = panel_of(form, first, last);
    const NodePtr part = with_loop(nest, {loop.index, first, last, loop.body});
    // Otherwise the written loops would have read every element too.
    const bool may_fail = analysis::effects_of(nest).may_fail;
    const bool may_skip_rows = may_fail || may_have_empty_row(form, facts);

    const NodeMaker make(names_, *nest);
    const auto is_ready = [&](const Value& factor, Axes axes, bool needs_proof) {
      axes.insert(axes.end(), panel.depth.begin(), panel.depth.end());
      const NodePtr reader = nest_over(axes, make.block(Let{names_.symbol(), factor}), names_);
      return (!needs_proof || is_in_bounds(factor, axes, facts)) &&
             !may_change(part, reader, {aliasing_, facts});
    };
    return std::ranges::all_of(panel.products, [&](const Factors& product) {
      return is_ready(product.left, panel.rows, may_skip_rows) &&
             is_ready(product.right, panel.columns, may_fail);
    });
  }

  static bool may_have_empty_row(const MatrixForm& form, Facts facts) {
    const Loop& loop = *form.sum.around.front()->as_loop();
    facts.declare_index(loop.index, loop.begin, loop.end);
    return form.has_ragged_columns && !facts.proves_less(0, form.columns.front().extent());
  }

  bool is_in_bounds(const Value& factor, const Axes& axes, Facts facts) const {
    for (const Axis& axis : axes) facts.declare_index(axis.symbol, axis.begin, axis.end);
    bool is_proved = true;
    for_each_value(factor, [&](const Value& part) {
      const auto* read = part.as<Load>();
      is_proved &= !read || (reaches_.may_read_any(read->source.container) &&
                             is_inside(read->source, layouts_, facts));
    });
    return is_proved;
  }

  const Function& function_;
  analysis::Aliasing aliasing_;
  Layouts layouts_;
  analysis::Reaches reaches_;
  /// Memory that gets more than sums and literals, from which no negative zero can come.
  std::set<Container> freely_written_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr recognize_products(const Function& function, Names& names, const Settings& settings) {
  if (!has_loops(function.body, 3)) return function.body;
  return ProductRecognizer(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
