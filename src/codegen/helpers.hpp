#pragma once

#include <string_view>

#include "codegen/prelude.hpp"

namespace levada::codegen {

/// The C definition of a helper, in which `$N` stands for its name, `$T` for the type it is made
/// for (of one part, if that is complex), `$U` for the unsigned type of that size, `$f` for libm's
/// suffix, and `@other` for the name of another helper for the same type.
std::string_view helper_pattern(std::string_view name, Language language);

}  // namespace levada::codegen
