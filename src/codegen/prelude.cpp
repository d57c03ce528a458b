#include "codegen/prelude.hpp"

#include <fmt/format.h>

#include <vector>

#include "codegen/c_types.hpp"
#include "codegen/helpers.hpp"

namespace levada::codegen {
namespace {

const char* libm_suffix(ir::DType dtype) {
  return ir::real_part(dtype) == ir::DType::Float32 ? "f" : "";
}

}  // namespace

std::string Prelude::helper(std::string_view name, ir::DType dtype) {
  const std::string_view pattern = helper_pattern(name, language_);
  std::string own_name = fmt::format("lv_{}", name);
  if (pattern.find("$T") != std::string_view::npos) own_name += fmt::format("_{}", ir::name(dtype));
  if (defined_.insert(own_name).second) {
    // Expanding adds the helpers that this one uses, which must come first.
    const std::string definition = expand(pattern, own_name, dtype);
    if (language_ == Language::Kernel && definition.starts_with("static")) text_ += "LV_FUNCTION ";
    text_ += definition + '\n';
  }
  return own_name;
}

std::string Prelude::expand(std::string_view pattern, const std::string& own_name,
                            ir::DType dtype) {
  std::string text;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '@') {
      const std::size_t end = pattern.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at + 1);
      text += helper(pattern.substr(at + 1, end - at - 1), dtype);
      at = end - 1;
    } else if (pattern[at] == '$') {
      const char key = pattern[++at];
      if (key == 'N') text += own_name;
      if (key == 'T') text += value_type(dtype);
      if (key == 'U') text += value_type(bits_type(dtype));
      if (key == 'f') text += libm_suffix(dtype);
    } else {
      text += pattern[at];
    }
  }
  return text;
}

// The prototype has a name of its own, so that gcc does not take it for a builtin. It would merge
// `sin` and `cos` into `sincos`, which it cannot vectorize.
std::string Prelude::math(std::string_view name, int arity, ir::DType dtype) {
  if (language_ == Language::Kernel)
    return dtype == ir::DType::Float32 ? fmt::format("LV_SINGLE({})", name) : std::string(name);
  const bool complex = ir::is_complex(dtype);
  const std::string symbol = fmt::format("{}{}{}", complex ? "c" : "", name, libm_suffix(dtype));
  const bool vector = !complex && has_vector_version_(symbol, arity, dtype);
  if (vector) ++vector_math_calls_;
  std::string own_name = "libm_" + symbol;
  if (defined_.insert(own_name).second) {
    const std::string type = fmt::format("{}{}", complex ? "_Complex " : "", value_type(dtype));
    if (vector) text_ += "#pragma omp declare simd notinbranch\n";
    text_ += fmt::format("{} {}({}) __asm__(\"{}\") __attribute__((const, nothrow));\n", type,
                         own_name, fmt::join(std::vector(arity, type), ", "), symbol);
  }
  return own_name;
}

}  // namespace levada::codegen
