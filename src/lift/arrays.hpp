#pragma once

#include <vector>

#include "lift/groups.hpp"

namespace levada::lift {

/// As `levada_axis` of runtime/native/abi.h, in terms of inputs.
struct Axis {
  Expr extent;
  Expr stride;
  bool follows = false;
  Expr offset = 0;
};

/// An input that a survey finds: the lowest or highest of some subscripts.
struct Wanted {
  Symbol input;
  End end;
  std::vector<std::pair<ir::NodeId, Expr>> subscripts;
};

/// The box around the elements that a group of accesses touches.
struct Array {
  BaseId base;
  ir::DType dtype;
  Expr origin = 0;  ///< In bytes, from the fixed pointer or the turn that the base starts at.
  std::vector<Axis> axes = {};
  std::vector<std::vector<Expr>> subscripts = {};  ///< For each access of the group.
  bool is_written = false;
  bool is_readable = false;
  bool is_open = false;  ///< Some axis goes on past its extent.
  /// It has rows, but some access runs across them, so it has a flat subscript.
  bool is_tangled = false;
};

/// The ends that data decides are added to `wanted`. If that is null, nothing is to be tested about
/// the array, and such an axis is left open.
Array array_for(const Group& group, Sketch& sketch, std::vector<Wanted>* wanted);

}  // namespace levada::lift
