#include "analysis/cost.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::analysis {
namespace {

using namespace ir;

constexpr int kUnknownTrips = 8;
constexpr int kCallCost = 200;
constexpr int kAllocationCost = 20;

/// `fixed` plus a sum of terms that depend on sizes.
struct Work {
  double fixed = 0;
  std::optional<Value> varying = std::nullopt;

  void add(const Value& term) {
    if (const auto* literal = term.as<Constant>()) {
      fixed += literal->number.real();
    } else {
      varying = varying ? apply(Op::Add, {*varying, term}) : term;
    }
  }
  Value total() const {
    if (!varying) return real(fixed);
    return fixed == 0 ? *varying : apply(Op::Add, {*varying, real(fixed)});
  }
};

class WorkEstimator {
 public:
  explicit WorkEstimator(const NodePtr& root) : inner_(symbols_defined_in(root)) {}

  Value estimate(const NodePtr& node) {
    Work work;
    add(node, work);
    return work.total();
  }

 private:
  std::optional<Expr> typical(Expr expr) const {
    const Expr known = substitute(expr, middles_);
    const bool is_known = !uses_any(known, inner_);
    return is_known ? std::optional(known) : std::nullopt;
  }

  Value count(Expr trips) const {
    return as_real(sym::max(typical(trips).value_or(kUnknownTrips), 0));
  }

  void add(const NodePtr& node, Work& work) {
    if (const auto* loop = node->as_loop()) {
      const Value trips = count(loop->end - loop->begin);
      const auto middle = typical(loop->begin + sym::floor_div(loop->end - loop->begin, 2));
      if (middle) middles_.emplace(loop->index, *middle);
      work.add(apply(Op::Multiply, {trips, estimate(loop->body)}));
      middles_.erase(loop->index);
    } else if (const auto* repeat = node->as<While>()) {
      work.add(apply(Op::Multiply, {real(kUnknownTrips), estimate(repeat->body)}));
    } else if (const auto* product = node->as<Product>()) {
      Value size = count(product->left.axes[1].extent);
      for (const Expr& extent : product->result.shape())
        size = apply(Op::Multiply, {size, count(extent)});
      work.add(size);
    } else if (const auto* sparse = node->as<SparseProduct>()) {
      Value terms = count(sparse->count());
      for (const Expr& extent : sparse->blocks.shape())
        terms = apply(Op::Multiply, {terms, count(extent)});
      work.add(terms);
    } else {
      for_each_operand(*node, [&](const Value& value) { work.fixed += cost_of(value); });
      const auto* allocate = node->as<Allocate>();
      if (allocate && allocate->placement != Placement::Register) work.fixed += kAllocationCost;
      work.fixed += node->as<Call>() || node->as<Routine>() ? kCallCost : node->as<Store>() ? 1 : 0;
      for_each_child(*node, [&](const NodePtr& child) { add(child, work); });
    }
  }

  std::set<Symbol> inner_;
  sym::Substitution middles_;
};

}  // namespace

int cost_of(const Value& value) {
  int cost = 0;
  for_each_value(value, [&](const Value& part) {
    if (const auto* tasklet = part.as<Tasklet>()) {
      cost += info(tasklet->op).cost * (is_complex(tasklet->operands.back().dtype()) ? 3 : 1);
    } else if (const auto* read = part.as<Load>()) {
      cost += read->source.subscripts.empty() ? 0 : 1;
    }
  });
  return cost;
}

int cost_of(const NodePtr& root) {
  int cost = 0;
  for_each_node(root, [&](const NodePtr& node) {
    for_each_operand(*node, [&](const Value& value) { cost += cost_of(value); });
  });
  return cost;
}

Value work_of(const NodePtr& node) try {
  return WorkEstimator(node).estimate(node);
} catch (const sym::Overflow&) {
  return real(0);
}

Value is_worth_fusing(const SparseProduct& product) {
  // Conjugate gradients gain from fusion with 5 entries in a row, and lose with 27.
  constexpr int kShortRow = 16;
  const Expr one = 1;
  if (product.height() != one || product.width() != one || product.count() != one)
    return boolean(false);
  return less_equal(product.capacity(), product.block_rows() * kShortRow);
}

}  // namespace levada::analysis
