#pragma once

#include <optional>
#include <vector>

#include "ir/program.hpp"
#include "symbolic/facts.hpp"

// Nests that write a box of an array, and the thin frames between one box and another.
namespace levada::transform {

/// The subscripts from `begin` to just below `end`, on each axis.
struct Box {
  std::vector<ir::Expr> begin;
  std::vector<ir::Expr> end;

  static Box whole(const ir::Layout& layout) {
    return {std::vector<ir::Expr>(layout.shape.size(), 0), layout.shape};
  }
};

/// A perfect nest of maps that surely stores to each element of a box, and does not read the array.
struct BoxWrite {
  Box box;
  const ir::Store* store;
  std::vector<std::size_t> axes;    ///< The axis of each map, from the outermost.
  std::vector<ir::Symbol> indices;  ///< By axis.
  std::vector<ir::NodePtr> blocks;  ///< The innermost body.
  bool does_nothing_else;
};
std::optional<BoxWrite> as_box_write(const ir::NodePtr& node, ir::Container array);

/// How far one box reaches past another at each end of each axis.
struct Frame {
  std::vector<std::int64_t> low;
  std::vector<std::int64_t> high;
};
/// Nothing unless `inner` lies within `outer`, and a few elements from each of its faces.
std::optional<Frame> frame_between(const Box& outer, const Box& inner, const sym::Facts& facts);

/// A nest that copies `box` to the same subscripts of another array, in the axis order `axes`.
ir::NodePtr copy_of_box(ir::Container target, ir::Container source, const Box& box,
                        const std::vector<std::size_t>& axes, const ir::Node& origin,
                        ir::Names& names);

/// The part of `nest`, which does nothing but `write`, that lies in `frame`.
std::vector<ir::NodePtr> only_frame(const ir::Node& nest, const BoxWrite& write, const Frame& frame,
                                    ir::Names& names);

}  // namespace levada::transform
