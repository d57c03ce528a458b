#pragma once

#include <optional>
#include <string_view>

#include "array/ufunc_table.hpp"

namespace levada::array {

/// The dtypes that a ufunc's operands are converted to, and that of its result.
struct Signature {
  std::vector<DType> operands;
  DType result;
};

/// The loop that NumPy picks, if it has one. `dtype` asks for that result.
std::optional<Signature> ufunc_loop(const Ufunc& ufunc, const std::vector<Operand>& operands,
                                    std::optional<DType> dtype = std::nullopt);
/// The same, failing with a `TypeError` where there is none.
Signature checked_loop(Builder& builder, const Ufunc& ufunc, const std::vector<Operand>& operands,
                       std::optional<DType> dtype);

struct UfuncOptions {
  std::optional<View> out = std::nullopt;
  std::optional<DType> dtype = std::nullopt;
  std::optional<Result> where = std::nullopt;
  bool casts_unsafely = false;
};

/// Calls a ufunc of the table, or "**": the operator, whose shortcuts differ from `np.power`'s.
/// With scalar operands alone it writes nothing but checks and lets.
Result ufunc(Builder& builder, std::string_view name, const std::vector<Operand>& operands,
             const UfuncOptions& options = {});

}  // namespace levada::array
