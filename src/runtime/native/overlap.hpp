#pragma once

#include <array>
#include <span>

#include "runtime/native/abi.h"

// Whether strided sets of bytes meet. Where that takes long to tell, they are taken to.
namespace levada::runtime::native {

inline constexpr int kMostAxes = 12;

/// No program has memory there, and sums of a few addresses below it do not overflow.
inline constexpr long kFarthest = 1L << 57;

/// The bytes of an operand, relative to the lowest.
struct Shape {
  struct Step {
    long stride;  ///< Positive.
    long last;    ///< The highest subscript, which is positive.
  };
  std::array<Step, kMostAxes> steps;  ///< Longest first.
  int rank;
  long width;     ///< Of an element.
  long span;      ///< From the lowest byte to just past the highest.
  long below;     ///< From the lowest byte to the origin.
  bool revisits;  ///< Two lists of subscripts may reach the same byte.

  /// False if the span is too long. No axis may be empty.
  bool assign(std::span<const levada_axis> axes, long element_bytes);
  bool is_dense() const;
};

struct Piece {
  long low;
  const Shape* shape;
  bool is_written;

  long end() const { return low + shape->span; }
};

/// Whether a written piece may share a byte with another, or with itself. It reorders them.
bool may_clash(std::span<Piece> pieces);

}  // namespace levada::runtime::native
