#pragma once

#include <span>
#include <string_view>

#include "transform/recipes/advisor.hpp"

// All that a recipe can ask for. docs/recipes.md says what each does.
namespace levada::transform {

std::span<const std::string_view> transformations();
std::span<const Knob> knobs();

/// Null if there is no such parameter.
const Knob* find_knob(std::string_view transformation, std::string_view name);
/// One that there is.
const Knob& knob(std::string_view transformation, std::string_view name);

}  // namespace levada::transform
