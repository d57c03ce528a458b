#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/aliasing.hpp"
#include "ir/program.hpp"
#include "symbolic/facts.hpp"

namespace levada::transform {

/// A loop whose arrays are all made before it. Which buffer a swapped or renewed array is at some
/// step follows from the index alone, so that several steps can be under way at once.
struct StepBuffers {
  std::vector<ir::NodePtr> before;
  /// They define those arrays, for the loop's index.
  std::vector<ir::NodePtr> opens;
  /// The rest of the body. It still points the references, but nothing opens them.
  std::vector<ir::NodePtr> body;
  /// Containers that take turns at the same buffers share a family, named after one of them.
  std::map<ir::Container, ir::Container> families;

  ir::Container family_of(ir::Container container) const {
    const auto found = families.find(container);
    return found == families.end() ? container : found->second;
  }
};

/// In the result, a written element is reached only
/// through one family, always by the same subscripts. Nothing if that cannot be arranged.
std::optional<StepBuffers> fix_buffers(const ir::NodePtr& loop, const analysis::Aliasing& aliasing,
                                       const sym::Facts& facts, ir::Names& names);

}  // namespace levada::transform
