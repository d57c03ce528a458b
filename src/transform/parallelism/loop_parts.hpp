#pragma once

#include "analysis/effects.hpp"
#include "symbolic/facts.hpp"

// What the passes in this folder share.
namespace levada::transform {

/// Whether the subscripts alone show that each iteration has its own part of `array`.
bool has_part_for_each_iteration(const ir::Loop& loop, ir::Container array);

/// Whether the distance from any index of the loop to its end fits in 64 bits.
bool has_countable_range(const ir::Loop& loop, const sym::Facts& facts);

}  // namespace levada::transform
