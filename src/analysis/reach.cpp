#include "analysis/reach.hpp"

#include <algorithm>

namespace levada::analysis {

using namespace ir;

Reaches::Reaches(const Function& function) {
  for (const Parameter& parameter : function.parameters) {
    const auto* array = std::get_if<ArrayParameter>(&parameter.kind);
    if (array && array->reach != Reach::Whole) limited_.emplace(array->container, array->reach);
  }
  if (!limited_.empty()) aliasing_.emplace(function);
}

Reach Reaches::of(Container container) const {
  Reach least = Reach::Whole;
  if (!aliasing_) return least;
  for (const Container origin : aliasing_->origins(container)) {
    // The enumerators go from the widest to the narrowest.
    if (const auto found = limited_.find(origin); found != limited_.end())
      least = std::max(least, found->second);
  }
  return least;
}

}  // namespace levada::analysis
