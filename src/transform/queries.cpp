#include "transform/queries.hpp"

#include "analysis/effects.hpp"

namespace levada::transform {

using namespace ir;

bool reads(const Node& node, Container container) {
  bool found = false;
  analysis::for_each_access(node, [&](const analysis::Access& access) {
    found |= access.container == container && (!access.writes || access.combine);
  });
  return found;
}

}  // namespace levada::transform
