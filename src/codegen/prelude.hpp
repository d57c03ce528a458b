#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "ir/dtype.hpp"

namespace levada::codegen {

/// `Kernel` is what CUDA, HIP and OpenCL C have in common, with the macros of
/// runtime/device/dialects.cpp for the rest. Its signed arithmetic does not wrap by itself.
enum class Language : std::uint8_t { C, Kernel };

/// Whether the math library has a vector version of the function `symbol`.
using VectorMathProbe = std::function<bool(const std::string& symbol, int arity, ir::DType dtype)>;

/// The helpers and prototypes that a file needs. Each member adds one, unless it is there already,
/// and returns its C name.
class Prelude {
 public:
  Prelude(Language language, VectorMathProbe has_vector_version)
      : language_(language), has_vector_version_(std::move(has_vector_version)) {}

  /// An entry of the table in helpers.cpp, for `dtype` if the entry is generic.
  std::string helper(std::string_view name, ir::DType dtype = ir::DType::Int64);
  /// A function of libm, given by its name for `double`. Its complex version takes `_Complex`.
  std::string math(std::string_view name, int arity, ir::DType dtype);

  const std::string& text() const { return text_; }
  /// How many calls that have a vector version have been asked for so far.
  std::size_t vector_math_calls() const { return vector_math_calls_; }

 private:
  std::string expand(std::string_view pattern, const std::string& own_name, ir::DType dtype);

  Language language_;
  VectorMathProbe has_vector_version_;
  std::set<std::string> defined_;
  std::string text_;
  std::size_t vector_math_calls_ = 0;
};

}  // namespace levada::codegen
