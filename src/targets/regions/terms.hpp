#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/node.hpp"

namespace levada::regions {

enum class Certainty : std::uint8_t {
  Known,
  AtMost,     ///< Its elements are looked up, and so may repeat.
  Unbounded,  ///< The amount means nothing.
};

/// Some elements of one array, which are read or else written.
struct Touch {
  ir::Container container;
  bool writes = false;
  /// Equal places are the same elements. The index of a loop that has ended stands for its range.
  std::vector<ir::Expr> place;
  /// The expressions that say which elements they are, as the code has them.
  std::vector<ir::Expr> movers;
};

/// An amount of flops, or of different elements.
struct Term {
  std::optional<Touch> touch;
  bool is_single = false;  ///< For flops: whether they are float32's.
  ir::Expr amount = 1;
  Certainty certainty = Certainty::Known;
  /// The amount is a running total, over all the runs of the code since some outer place.
  bool is_total = false;
};
using Terms = std::vector<Term>;

/// The flops of one evaluation of a node's own graphs.
Terms flops_of(const ir::Node& node);

/// Adds what runs after `terms`. An element counts once, and not as read if it was written before.
void append(Terms& terms, const Terms& later);
/// Adds what runs in the place of `terms`, as the other branch does.
void add_alternative(Terms& terms, const Terms& others);

/// Terms that are one stream in a loop, a few steps apart, as `a[i - 1]` and `a[i + 1]` are.
struct Stream {
  Term term;
  std::int64_t members = 1;
  std::int64_t first_step = 0;
  std::int64_t last_step = 0;
};
/// `step_of` gives how far a subscript moves in an iteration, or 0 if it stays.
std::vector<Stream> streams_of(const Terms& terms,
                               const std::function<std::int64_t(ir::Expr)>& step_of);

}  // namespace levada::regions
