#pragma once

#include <optional>

#include "ir/node.hpp"

// Ranges of a loop's index, and the places where tests on it change. A test holds if it is `>= 0`.
namespace levada::transform {

struct Range {
  ir::Expr begin;
  ir::Expr end;
};

/// The test that is the same as `condition`, if that orders two index expressions.
std::optional<ir::Expr> as_test(const ir::Value& condition);

/// The constant that one step of `index` adds to `expr`, if it is -1, 0 or 1.
std::optional<int> unit_slope(ir::Expr expr, ir::Symbol index);

/// The first value of `index` after `test` changes. Its unit slope must not be zero.
ir::Expr turning_point(ir::Expr test, ir::Symbol index);

/// The part of `range` in which `test` holds, or all of it if the unit slope is zero.
Range narrowed(Range range, ir::Expr test, ir::Symbol index);

/// A range that holds `inner` for each value of `index` in `outer`. Its bounds have unit slopes.
Range hull(Range inner, ir::Symbol index, Range outer);

/// Whether the loop is so short that it is written out in the end.
bool has_few_trips(const ir::Loop& loop);

/// Whether `node` only computes and stores numbers: it cannot fail, jump, call or take an address.
bool is_plain(const ir::NodePtr& node);

/// Whether `node` is a `Map` or a `Reduce` whose schedule no pass has chosen.
bool is_free_parallel(const ir::Node& node);

/// Whether `node` holds a loop that will still be one in the end.
bool has_long_loop(const ir::NodePtr& node);

/// Whether its length is a constant too small for blocks and threads.
bool is_surely_short(const ir::Loop& loop);

}  // namespace levada::transform
