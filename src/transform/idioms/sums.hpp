#pragma once

#include <set>
#include <vector>

#include "analysis/dependence.hpp"
#include "ir/program.hpp"

// Sums of products in a loop nest, however its loops are ordered and its terms are named.
namespace levada::transform::idioms {

struct Factors {
  ir::Value left;
  ir::Value right;
};

/// Loops in which one store adds terms to elements that nothing else there touches. Each of their
/// iterations makes the store, and nothing in them changes what the terms read.
struct Sum {
  /// The loops of the nest that lead to `loops`, from the outermost. None of them is cut short.
  std::vector<ir::NodePtr> around;
  /// From the outermost, which is one of those that the sum runs over, down to the store.
  std::vector<ir::NodePtr> loops;
  ir::NodePtr store;
  /// What is added. Of the names that `loops` define, it uses only their indices.
  ir::Value term;
  /// `term` is the sum of these products, or else its negative. Of the names that the whole nest
  /// defines, they use only the indices of `around` and `loops`.
  std::vector<Factors> products;
  bool is_negated;

  const ir::Memlet& target() const { return store->as<ir::Store>()->target; }
  /// Whether one of `loops` moves on to further terms, and not to further sums.
  bool runs_over(const ir::NodePtr& loop) const;
};

/// The first few sums of `nest`, a loop, that lie at least three loops deep. `facts` hold before
/// it.
std::vector<Sum> find_sums(const ir::NodePtr& nest, const sym::Facts& facts,
                           const analysis::Aliasing& aliasing);

/// `node` without these stores, and without the `Let`s and loops that served only them.
ir::NodePtr without_stores(const ir::NodePtr& node, const std::set<ir::NodePtr>& stores,
                           ir::Names& names);

/// A loop over a new body. It is a `Map` if `is_parallel`, and else a `For`.
ir::NodePtr loop_around(std::vector<ir::NodePtr> body, ir::Loop range, bool is_parallel,
                        const ir::Node& origin, ir::Names& names);

}  // namespace levada::transform::idioms
