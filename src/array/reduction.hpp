#pragma once

#include <optional>
#include <string_view>

#include "array/masks.hpp"

namespace levada::array {

struct ReduceOptions {
  bool keepdims = false;
  std::optional<DType> dtype = std::nullopt;
  std::optional<Scalar> initial = std::nullopt;
  std::optional<View> where = std::nullopt;
  /// Lets a selection by one of these be reduced where it lies.
  const Masks* masks = nullptr;
};

/// `np.<name>.reduce`, over every axis if none are given.
Result reduce(Builder& builder, std::string_view name, const View& array,
              const std::optional<Axes>& axes, const ReduceOptions& options = {});
/// The operation that a store may combine with in place of that ufunc, on elements of `dtype`.
std::optional<Op> combiner_of(std::string_view name, DType dtype);
/// `np.<name>.accumulate`.
View accumulate(Builder& builder, std::string_view name, const View& array, int axis,
                std::optional<DType> dtype = std::nullopt);
/// The position of the first NaN, or else of the first largest or smallest element.
Result arg_extreme(Builder& builder, bool largest, const View& array, std::optional<int> axis,
                   bool keepdims = false);

}  // namespace levada::array
