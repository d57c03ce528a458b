#pragma once

#include <optional>

#include "ir/op.hpp"

namespace llvm {
class CallBase;
class TargetLibraryInfo;
class Type;
}  // namespace llvm

namespace levada::plugin {

enum class CallKind : std::uint8_t {
  Hint,        ///< It does nothing at run time.
  Arithmetic,  ///< An intrinsic that is as cheap as an instruction.
  Math,        ///< It has an `ir::Op`, and may set `errno`.
  Fill,
  Copy,
  Allocate,
  Free,
  Lifetime,
  Pure,  ///< It does no more than read through its arguments.
  Unknown,
};

CallKind kind_of(const llvm::CallBase& call, const llvm::TargetLibraryInfo& library);

/// Of a call of libm, or of the intrinsic that stands for one.
std::optional<ir::Op> math_op_of(const llvm::CallBase& call,
                                 const llvm::TargetLibraryInfo& library);

/// Integers are signed. None for a pointer, and for what the IR has no type for.
std::optional<ir::DType> dtype_for(const llvm::Type* type);

bool has_fma(const llvm::CallBase& call);

}  // namespace levada::plugin
