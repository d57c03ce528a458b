#include "transform/recipes/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/error.hpp"

namespace levada::transform {
namespace {

template <std::int64_t... values>
constexpr std::array kValues{values...};

constexpr auto kTransformations = std::to_array<std::string_view>({"tile time"});

// Zero leaves a size to be worked out from the machine and the arrays.
constexpr std::array kKnobs{
    Knob{"tile time", "depth", kValues<0, 2, 4, 8, 12, 16, 24, 32, 48, 64>},
};

}  // namespace

std::span<const std::string_view> transformations() { return kTransformations; }

std::span<const Knob> knobs() { return kKnobs; }

const Knob* find_knob(std::string_view transformation, std::string_view name) {
  const auto* const found = std::ranges::find_if(kKnobs, [&](const Knob& each) {
    return each.transformation == transformation && each.name == name;
  });
  return found == kKnobs.end() ? nullptr : found;
}

const Knob& knob(std::string_view transformation, std::string_view name) {
  if (const Knob* found = find_knob(transformation, name)) return *found;
  throw InternalError(fmt::format("the catalog lacks \"{}\" of \"{}\"", name, transformation));
}

}  // namespace levada::transform
