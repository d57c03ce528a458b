#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "targets/regions/arrays.hpp"
#include "targets/regions/motion.hpp"
#include "targets/regions/terms.hpp"

namespace levada::regions {

using Nodes = std::vector<ir::NodePtr>;

/// Whether a jump leaves `node`.
bool is_left_early(const ir::NodePtr& node);

/// A `Map` or `Reduce` with more accumulators. Any other node stays as it is.
ir::NodePtr with_accumulators(const ir::NodePtr& loop, const std::vector<ir::Accumulator>& more);

/// Counts the flops and the elements of some code. A box costs nothing at run time, since its count
/// is a formula. Other loops and branches add to registers, which the formulas then use.
class Counter {
 public:
  Counter(const ir::Function& function, ir::Names& names, Arrays& arrays);

  /// Appends to `out` code that does what `node` does, and gives its terms, whose symbols are in
  /// scope after that code. `readings` gets the last nodes appended, which define those symbols.
  Terms count(const ir::NodePtr& node, Nodes& out, Nodes* readings = nullptr);
  /// The same for a kernel, but `out` gets only code for the host that counts. What depends on the
  /// kernel's data stays unknown.
  Terms predict(const ir::NodePtr& kernel, Nodes& out);

  const Origins& origins() const { return origins_; }
  /// Whether the last prediction took a branch on indices as always taken.
  bool has_rounded_up() const { return has_rounded_up_; }

  /// Whether each of the terms moves on to other elements as the innermost loop goes round.
  bool move_on(const Terms& terms);

  /// Asked first about each node in a sequential loop. It may count the node in its own way.
  std::function<std::optional<Terms>(const ir::NodePtr&, Nodes&)> takes_over;

 private:
  /// A register that counts, and the symbol that has its value in the end.
  struct Total {
    ir::Container counter;
    ir::Op combiner;
    ir::Symbol reading;
  };
  /// The updates at one place in the code, each of which several terms may share.
  class Updates;

  Terms count_child(const ir::NodePtr& node, Nodes& out);
  Terms count_kind(const ir::NodePtr& node, Nodes& out);
  Terms count_statement(const ir::NodePtr& node, Nodes& out);
  Terms count_product(const ir::Product& product);
  Terms count_sparse_product(const ir::NodePtr& node, Nodes& out);
  Terms count_branches(const ir::NodePtr& node, Nodes& out);
  Terms count_loop(const ir::NodePtr& node, Nodes& out);
  Terms count_sequence(const ir::NodePtr& sequence, Nodes& out);
  /// For a body or a branch. `as_body` then makes one of `out`.
  Terms count_body(const ir::NodePtr& body, Nodes& out);
  ir::NodePtr as_body(const ir::NodePtr& original, Nodes nodes);

  /// Makes running totals of the terms that are not yet.
  void flush(Terms& terms, const ir::Node& origin, Nodes& out);
  Term over_iterations(const Stream& stream, const ir::Node& loop, Updates& updates);
  ir::Symbol name_for_range(ir::Expr begin, ir::Expr end);
  bool is_predictable(ir::Expr expr) const;

  ir::Names& names_;
  Arrays& arrays_;
  Origins origins_;
  ir::Symbol first_own_symbol_;
  /// Those of the innermost node that no jump leaves.
  std::vector<Total>* totals_ = nullptr;
  Motion* motion_ = nullptr;  ///< Of the innermost loop.
  bool is_in_parallel_loop_ = false;
  bool is_in_search_ = false;
  bool is_predicting_ = false;
  bool has_rounded_up_ = false;
  std::set<ir::Symbol> unpredictable_;
  std::set<ir::Symbol> kernel_symbols_;
  /// Of the branches that the host can decide, which it does in `before_kernel_`.
  std::set<ir::Symbol> verdicts_;
  Nodes* before_kernel_ = nullptr;
  std::map<std::pair<std::size_t, std::size_t>, ir::Symbol> ranges_;
};

}  // namespace levada::regions
