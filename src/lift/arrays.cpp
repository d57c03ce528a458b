#include "lift/arrays.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "lift/polynomials.hpp"
#include "lift/subscripts.hpp"

namespace levada::lift {
namespace {

constexpr std::int64_t kPointerBytes = 8;
constexpr sym::Interval kSurveyedRange{-(std::int64_t{1} << 40), std::int64_t{1} << 40};

/// Rounds down what it cannot divide. That is exact, since every access is aligned, and the guard
/// tests that the origin is.
Expr in_elements(Expr bytes, std::int64_t size, Bets& bets) {
  // A pitch in bytes.
  const Expr uneven = divide(bytes, size).remainder;
  for (const Symbol symbol : uneven.symbols()) {
    if (!bets.is_input(symbol) || !divide(bytes, size).remainder.uses(symbol)) continue;
    const auto parts = sym::as_linear(divide(bytes, size).remainder, symbol);
    if (!parts || parts->slope.size() > Expr(symbol).size() || step_of(parts->slope) > 1) continue;
    bets.add(-sym::mod(symbol, size));
    bytes = substitute(bytes, {{symbol, size * sym::floor_div(symbol, size)}});
  }
  const Division parts = divide(bytes, size);
  return parts.quotient + sym::floor_div(parts.remainder, size);
}

class BoxMaker {
 public:
  BoxMaker(const Group& group, Sketch& sketch, std::vector<Wanted>* wanted)
      : group_(group),
        sketch_(sketch),
        wanted_(wanted),
        anywhere_(sketch.bets),
        array_{sketch.memory.at(group.front()->memlet.container),
               group.front()->memlet.container.dtype} {
    array_.subscripts.resize(group.size());
    array_.is_written = std::ranges::any_of(group, &Access::writes);
    for (const Access* access : group) fills_box_.push_back(access->fills_box);
  }

  Array make() && {
    const std::size_t levels = group_.front()->memlet.subscripts.size();
    if (sketch_.bases[array_.base].kind == Base::Kind::Local) {
      for (std::size_t place = 0; place < group_.size(); ++place)
        array_.subscripts[place] = {local_subscript(*group_[place])};
      return std::move(array_);
    }
    for (std::size_t level = 0; level < levels; ++level) add_level(level, levels);
    array_.is_readable = std::ranges::count(fills_box_, true) != 0;
    return std::move(array_);
  }

 private:
  const Base& base() const { return sketch_.bases[array_.base]; }

  Expr local_subscript(const Access& access) const {
    return in_elements(access.memlet.subscripts[0], size_in_bytes(array_.dtype), sketch_.bets);
  }

  void add_level(std::size_t level, std::size_t levels) {
    const bool is_table = level + 1 < levels;
    const std::int64_t size = is_table ? kPointerBytes : size_in_bytes(array_.dtype);
    const auto misalignment = [&](const Access* access) {
      return sym::mod(access->memlet.subscripts[level].constant_term(), size);
    };
    Expr start = misalignment(group_.front());
    std::vector<Subscript> offsets;
    for (const Access* access : group_) {
      const Expr bytes = access->memlet.subscripts[level] - start;
      if (misalignment(access) != start || (level > 0 && step_of(bytes) % size != 0))
        throw Unliftable(
            fmt::format("the elements of {} are not a whole size apart", base().mention()));
      offsets.push_back({in_elements(bytes, size, sketch_.bets), &access->scope});
    }

    const std::size_t first_axis = array_.axes.size();
    const std::vector<Dimension> dimensions = dimensions_of(std::move(offsets));
    for (const Dimension& dimension : dimensions) {
      const bool must_stay =
          levels > 1 && &dimension == &dimensions.back() && array_.axes.size() == first_axis;
      start = start + size * dimension.stride * add_axis(dimension, size, must_stay, is_table);
    }
    (level == 0 ? array_.origin : array_.axes[first_axis - 1].offset) = start;
    if (is_table) array_.axes.back().follows = true;
  }

  /// Gives the lowest subscript. One that is the same everywhere needs no axis.
  Expr add_axis(const Dimension& dimension, std::int64_t size, bool must_stay, bool is_table) {
    const std::vector<Subscript>& subscripts = dimension.subscripts;
    const Expr first = subscripts.front().expr;
    if (!must_stay && sketch_.bets.is_invariant(first) &&
        std::ranges::all_of(subscripts,
                            [&](const Subscript& other) { return other.expr == first; }))
      return first;

    const auto known_low = origin_of(subscripts);
    const auto known_high = extreme_of(subscripts, End::High);
    const bool is_open = !wanted_ && (!known_low || !known_high);
    if (is_open && is_table)
      throw Unliftable(
          fmt::format("data picks the rows of {}, which hold subscripts", base().mention()));
    array_.is_open = array_.is_open || is_open;
    const Expr low = is_open ? 0 : known_low ? *known_low : surveyed(subscripts, End::Low);
    const Expr high = is_open ? 0 : known_high ? *known_high : surveyed(subscripts, End::High);
    array_.axes.push_back(
        {anywhere_.facts().simplify(sym::max(high - low + 1, 0)), size * dimension.stride});

    for (std::size_t place = 0; place < subscripts.size(); ++place) {
      const Subscript& subscript = subscripts[place];
      array_.subscripts[place].push_back(subscript.expr - low);
      fills_box_[place] = fills_box_[place] && !is_open && spans(place, low, high, subscript);
      for (const Expr& stride :
           multipliers(subscript.expr, [&](Expr e) { return sketch_.bets.is_invariant(e); }))
        array_.is_tangled = array_.is_tangled || !stride.as_constant();
    }
    return low;
  }

  /// Whether the subscript runs over the whole axis, by an index that no other axis has.
  bool spans(std::size_t place, Expr low, Expr high, const Subscript& subscript) const {
    if (subscript.scope->extreme(subscript.expr, End::Low) != low ||
        subscript.scope->extreme(subscript.expr, End::High) != high)
      return false;
    const std::vector<Expr>& all = array_.subscripts[place];
    for (const Symbol symbol : subscript.expr.symbols()) {
      if (sketch_.bets.is_input(symbol)) continue;
      const auto parts = sym::as_linear(subscript.expr, symbol);
      if (!parts || (parts->slope != 1 && parts->slope != -1) ||
          !subscript.scope->is_index(symbol) ||
          std::ranges::count_if(all, [&](Expr other) { return other.uses(symbol); }) > 1)
        return false;
    }
    return true;
  }

  Expr surveyed(const std::vector<Subscript>& subscripts, End end) {
    const Symbol input = sketch_.names.symbol();
    sketch_.inputs.push_back(
        {input, ir::DType::Int64,
         fmt::format("{} subscript of {}", end == End::Low ? "lowest" : "highest", base().name)});
    sketch_.bets.declare(input, kSurveyedRange);
    Wanted& wanted = wanted_->emplace_back(Wanted{input, end, {}});
    for (std::size_t place = 0; place < subscripts.size(); ++place)
      wanted.subscripts.emplace_back(group_[place]->node, subscripts[place].expr);
    return input;
  }

  const Group& group_;
  Sketch& sketch_;
  std::vector<Wanted>* wanted_;
  Scope anywhere_;
  Array array_;
  std::vector<bool> fills_box_;
};

}  // namespace

Array array_for(const Group& group, Sketch& sketch, std::vector<Wanted>* wanted) {
  return BoxMaker(group, sketch, wanted).make();
}

}  // namespace levada::lift
