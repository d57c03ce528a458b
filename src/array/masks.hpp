#pragma once

#include <optional>

#include "array/creation.hpp"

namespace levada::array {

/// The masks that one function has selected by. Selections by a mask that has not changed share its
/// count and its positions, so their shapes are known to agree and each is a plain gather.
class Masks {
 public:
  /// For each axis of `mask`, where its true elements are. Nobody may write to these.
  std::vector<View> positions(Builder& builder, const View& mask);
  /// The same in new memory.
  std::vector<View> nonzero(Builder& builder, const View& array);

  struct Spread {
    View mask;
    /// Takes the mask's indices and then those of the other axes. It may be evaluated anywhere, and
    /// has a meaning where the mask is true. It reads memory, so it is valid until the next write.
    Formula element;
  };
  /// `packed` at the places that it was selected from, if its `axis` counts the true elements of a
  /// mask and it is cheap to compute again for all places. What then has no reader is dead code.
  std::optional<Spread> spread(Builder& builder, const View& packed, int axis) const;

 private:
  struct Use {
    View mask;
    Expr count;
    std::vector<View> positions;
  };
  const Use& use_of(Builder& builder, const View& mask);

  std::vector<Use> uses_;
};

}  // namespace levada::array
