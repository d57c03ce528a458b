#pragma once

#include "transform/editing.hpp"
#include "transform/remarks.hpp"
#include "transform/vector_forms/flat_body.hpp"
#include "transform/vector_forms/variation.hpp"

// The forms that `choose_vector_forms` tries, and what they share.
namespace levada::cpu {

/// A loop that is up for rewriting.
struct Subject {
  const ir::NodePtr& node;
  const ir::Loop& loop;
  const sym::Facts& facts;  ///< Before it.
  transform::Surroundings& around;
  const transform::Settings& settings;
  transform::NodeMaker make;
};

// Each gives what replaces the loop, or null.

/// A parallel loop with masks in place of its branches and jumps.
ir::NodePtr with_masks(const Subject& subject);
/// A parallel loop that notes failed checks in a flag, and runs again to report the first.
ir::NodePtr with_late_checks(const Subject& subject);
/// A count of narrow values, in lanes that are nearly as narrow.
ir::NodePtr with_narrow_sums(const Subject& subject);
/// A loop that keeps an extreme and its position, as two reductions and the iteration that wins.
ir::NodePtr as_extreme_search(const Subject& subject);
/// A loop that acts only under a condition, as a vector test and a walk over the bits that are set.
ir::NodePtr as_walk_over_selected(const Subject& subject);
/// A scalar loop in strips, with its math functions and its checks computed ahead in vectors.
ir::NodePtr with_math_ahead(const Subject& subject);

/// Whether one operation or load, its operands aside, keeps a loop scalar.
bool needs_scalar_code(const ir::Value& value, const transform::Variation& variation);
/// Whether an integer or an overflow hangs on the last bit of a math function, as in
/// `int(log10(x))` or `2 ** n`. The scalar functions are exact where they can be.
bool counts_on_exact_math(const transform::FlatBody& flat);
/// The loop's body, spelled so that a choice by a flag that never changes is no obstacle.
ir::NodePtr with_fixed_choices_blended(const ir::Loop& loop);
/// Whether some operation of a loop changes with the iteration and passes `test`.
bool has_varying(const ir::Loop& loop, const std::function<bool(const ir::Value&)>& test);
bool has_fewer_trips(const ir::Loop& loop, std::int64_t count);

/// A loop's range, in stretches of one length.
struct Strips {
  /// Nothing if the length of the range might overflow.
  static std::optional<ir::Expr> trips_of(const Subject& subject);
  Strips(const ir::Loop& loop, ir::Expr trips, ir::Expr length, ir::Symbol strip);

  ir::Symbol index;
  ir::Expr count;
  // Of the strip `index`.
  ir::Expr begin;
  ir::Expr end;
};

/// Adds a new register to `nodes`.
ir::Memlet add_variable(const Subject& subject, std::vector<ir::NodePtr>& nodes,
                        const ir::Value& initial);
/// Adds a `Let`, and gives its symbol.
ir::Value add_let(const Subject& subject, std::vector<ir::NodePtr>& nodes, const ir::Value& value);
/// Adds an array on the stack.
ir::Container add_buffer(const Subject& subject, std::vector<ir::NodePtr>& nodes, ir::DType dtype,
                         std::int64_t length);

}  // namespace levada::cpu
