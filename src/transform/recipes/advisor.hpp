#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ir/node.hpp"

namespace levada::transform {

/// A parameter of a transformation.
struct Knob {
  std::string_view transformation;
  std::string_view name;
  /// Those worth trying, in rising order. The first and the last bound what a recipe may ask for.
  std::span<const std::int64_t> values;
};

/// Overrules the heuristics. It is asked only about what is legal, so it cannot change a result.
class Advisor {
 public:
  virtual bool decide(std::string_view transformation, const ir::Node& node, bool usual) = 0;
  virtual std::int64_t choose(const Knob& knob, const ir::Node& node, std::int64_t usual) = 0;

 protected:
  ~Advisor() = default;
};

}  // namespace levada::transform
