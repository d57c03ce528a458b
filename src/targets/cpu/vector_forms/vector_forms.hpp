#pragma once

#include <optional>
#include <string_view>

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::cpu {

/// Why the C compiler would leave a loop scalar although it holds nothing but arithmetic, stores
/// and branches.
std::optional<std::string_view> scalar_part_of(const ir::Loop& loop);

/// Rewrites innermost loops so that all of each, or its costly part, can run in vectors.
ir::NodePtr choose_vector_forms(const ir::Function& function, ir::Names& names,
                                const transform::Settings& settings);

}  // namespace levada::cpu
