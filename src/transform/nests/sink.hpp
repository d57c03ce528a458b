#pragma once

#include <optional>
#include <vector>

#include "symbolic/facts.hpp"
#include "transform/nests/expansion.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"

namespace levada::transform {

/// Moves a parallel loop inside all the loops of its body. Each iteration still does its own work
/// in the written order, so no dependence stands in the way.
class Sinking {
 public:
  /// `node` is a plain `Map` or `Reduce`, and `facts` hold before it.
  Sinking(ir::NodePtr node, const sym::Facts& facts, const Layouts& layouts);

  /// Whether every inner loop has bounds that let it pass.
  bool is_possible() const { return is_possible_; }
  const Traffic& before() const { return before_; }
  const Traffic& after() const { return after_; }
  /// Whether a sequential loop would be left around several nests, with none for threads to share.
  bool scatters_threads() const { return scatters_threads_; }
  /// Whether an inner loop stores to an array that the iterations share.
  bool writes_rows() const { return writes_rows_; }
  /// The length of an innermost sum over a window that each iteration moves on by one element.
  const std::optional<ir::Expr>& window() const { return window_; }
  const std::vector<Piece>& pieces() const { return pieces_; }

  /// The iterations in `range`, of which there are at most `slots` if anything is expanded.
  ir::NodePtr write(Range range, Expansion& expansion, std::int64_t slots, ir::Names& names) const;

 private:
  struct Output {
    Expansion& expansion;
    ir::Expr slot;
    Slots slots;
    ir::Names& names;
  };

  void survey(const ir::NodePtr& sequence, const sym::Facts& facts, const Motion* innermost,
              double times);
  void survey_inner(const ir::NodePtr& node, const sym::Facts& facts, const Motion* innermost,
                    double times);
  bool lets_pass(ir::Expr bound, const sym::Facts& facts) const;
  ir::NodePtr distribute(const ir::NodePtr& sequence, Range range, const Output& output) const;
  ir::NodePtr enter(const ir::NodePtr& node, Range range, const Output& output) const;

  ir::NodePtr node_;
  const ir::Loop& loop_;
  const Layouts& layouts_;
  Motion motion_;
  std::set<ir::Symbol> lets_;
  std::set<ir::Container> private_;
  std::vector<Piece> pieces_;
  std::optional<ir::Expr> window_;
  Traffic before_;
  Traffic after_;
  bool is_possible_ = true;
  bool scatters_threads_ = false;
  bool writes_rows_ = false;
};

}  // namespace levada::transform
