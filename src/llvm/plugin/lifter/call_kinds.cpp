#include "llvm/plugin/lifter/call_kinds.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/MemoryBuiltins.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/IntrinsicInst.h>

#include <map>
#include <set>
#include <string_view>

namespace levada::plugin {
namespace {

using ir::DType;
using ir::Op;

const std::map<std::string_view, Op> kMath = {
    {"acos", Op::Acos},   {"acosh", Op::Acosh}, {"asin", Op::Asin},   {"asinh", Op::Asinh},
    {"atan", Op::Atan},   {"atan2", Op::Atan2}, {"atanh", Op::Atanh}, {"cbrt", Op::Cbrt},
    {"cos", Op::Cos},     {"cosh", Op::Cosh},   {"erf", Op::Erf},     {"erfc", Op::Erfc},
    {"exp", Op::Exp},     {"exp2", Op::Exp2},   {"expm1", Op::Expm1}, {"fmod", Op::Fmod},
    {"hypot", Op::Hypot}, {"log", Op::Log},     {"log10", Op::Log10}, {"log1p", Op::Log1p},
    {"log2", Op::Log2},   {"pow", Op::Power},   {"sin", Op::Sin},     {"sinh", Op::Sinh},
    {"sqrt", Op::Sqrt},   {"tan", Op::Tan},     {"tanh", Op::Tanh}};

/// They have no effects, though clang does not declare that.
const std::set<std::string_view> kPure = {"__divdc3", "__divsc3", "__muldc3", "__mulsc3",
                                          "llrint",   "llrintf",  "llround",  "llroundf",
                                          "lrint",    "lrintf",   "lround",   "lroundf"};

std::optional<CallKind> kind_of_intrinsic(const llvm::IntrinsicInst& call) {
  namespace in = llvm::Intrinsic;
  switch (call.getIntrinsicID()) {
    case in::assume:
    case in::dbg_assign:
    case in::dbg_declare:
    case in::dbg_label:
    case in::dbg_value:
    case in::experimental_noalias_scope_decl:
    case in::prefetch:
    case in::stackrestore:
    case in::stacksave:
      return CallKind::Hint;
    case in::fma:
      return has_fma(call) ? CallKind::Arithmetic : CallKind::Pure;
    case in::abs:
    case in::ceil:
    case in::copysign:
    case in::fabs:
    case in::floor:
    case in::fmuladd:
    case in::fshl:
    case in::fshr:
    case in::maxnum:
    case in::minnum:
    case in::nearbyint:
    case in::rint:
    case in::round:
    case in::smax:
    case in::smin:
    case in::trunc:
    case in::uadd_sat:
    case in::umax:
    case in::umin:
    case in::usub_sat:
      return CallKind::Arithmetic;
    case in::memset:
      return CallKind::Fill;
    case in::memcpy:
    case in::memmove:
      return CallKind::Copy;
    case in::lifetime_end:
    case in::lifetime_start:
      return CallKind::Lifetime;
    // Each would give something else in another function, or on another thread.
    case in::frameaddress:
    case in::is_constant:
    case in::objectsize:
    case in::returnaddress:
    case in::threadlocal_address:
      return CallKind::Unknown;
    default:
      return std::nullopt;
  }
}

bool is_plain_allocation(const llvm::CallBase& call, const llvm::TargetLibraryInfo& library) {
  llvm::LibFunc function{};
  return library.getLibFunc(call, function) && llvm::isRemovableAlloc(&call, &library) &&
         (function == llvm::LibFunc_malloc || function == llvm::LibFunc_calloc ||
          function == llvm::LibFunc_Znwm || function == llvm::LibFunc_Znam);
}

}  // namespace

std::optional<DType> dtype_for(const llvm::Type* type) {
  if (type->isDoubleTy()) return DType::Float64;
  if (type->isFloatTy()) return DType::Float32;
  for (const DType dtype : {DType::Int8, DType::Int16, DType::Int32, DType::Int64})
    if (type->isIntegerTy(8 * ir::size_in_bytes(dtype))) return dtype;
  return type->isIntegerTy(1) ? std::optional(DType::Bool) : std::nullopt;
}

bool has_fma(const llvm::CallBase& call) {
  const llvm::StringRef list =
      call.getFunction()->getFnAttribute("target-features").getValueAsString();
  bool is_on = false;
  for (const llvm::StringRef feature : llvm::split(list, ','))
    if (feature.drop_front(feature.empty() ? 0 : 1) == "fma") is_on = feature.front() == '+';
  return is_on;
}

std::optional<Op> math_op_of(const llvm::CallBase& call, const llvm::TargetLibraryInfo& library) {
  const llvm::Function* callee = call.getCalledFunction();
  const llvm::Type* type = call.getType();
  if (!callee || !callee->isDeclaration() || (!type->isDoubleTy() && !type->isFloatTy()))
    return std::nullopt;
  llvm::StringRef name = callee->getName();
  if (callee->isIntrinsic()) {
    name = name.split('.').second.split('.').first;
  } else if (llvm::LibFunc known{}; call.isNoBuiltin() ||
                                    (library.getLibFunc(name, known) && !library.has(known)) ||
                                    (type->isFloatTy() && !name.consume_back("f"))) {
    return std::nullopt;
  }
  const auto found = kMath.find(name);
  const auto is_alike = [&](const llvm::Use& argument) { return argument->getType() == type; };
  if (found == kMath.end() || std::cmp_not_equal(call.arg_size(), ir::info(found->second).arity) ||
      !llvm::all_of(call.args(), is_alike))
    return std::nullopt;
  return found->second;
}

CallKind kind_of(const llvm::CallBase& call, const llvm::TargetLibraryInfo& library) {
  if (const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&call)) {
    if (const auto kind = kind_of_intrinsic(*intrinsic)) return *kind;
  }
  const llvm::Function* callee = call.getCalledFunction();
  if (!callee || call.hasOperandBundles() || call.isConvergent()) return CallKind::Unknown;
  if (math_op_of(call, library)) return CallKind::Math;
  if (is_plain_allocation(call, library)) return CallKind::Allocate;
  if (llvm::getFreedOperand(&call, &library)) return CallKind::Free;
  // `pthread_self` and `__errno_location` are declared `const`, yet depend on the thread.
  if (!llvm::isa<llvm::CallInst>(call) || call.arg_empty()) return CallKind::Unknown;
  const bool is_pure = call.onlyReadsMemory() && call.onlyAccessesArgMemory() &&
                       call.doesNotThrow() && !call.doesNotReturn();
  const bool is_known = callee->isDeclaration() && kPure.contains(callee->getName());
  return is_pure || is_known ? CallKind::Pure : CallKind::Unknown;
}

}  // namespace levada::plugin
