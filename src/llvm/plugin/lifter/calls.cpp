#include <fmt/core.h>
#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/IntrinsicInst.h>

#include <cerrno>
#include <limits>

#include "llvm/plugin/lifter/call_kinds.hpp"
#include "llvm/plugin/lifter/context.hpp"

namespace levada::plugin {
namespace {

using ir::apply;
using ir::DType;
using ir::Op;
using ir::Value;

/// What glibc reports for a function.
struct Errors {
  bool domain = false;     ///< `EDOM`, where numbers give a NaN.
  bool overflow = false;   ///< `ERANGE`, where finite numbers give an infinity.
  bool underflow = false;  ///< `ERANGE`, where finite numbers other than zero give zero.
};

Errors errors_of(Op op) {
  switch (op) {
    case Op::Sqrt:
    case Op::Sin:
    case Op::Cos:
    case Op::Tan:
    case Op::Asin:
    case Op::Acos:
    case Op::Acosh:
    case Op::Fmod:
      return {.domain = true};
    case Op::Log:
    case Op::Log2:
    case Op::Log10:
    case Op::Log1p:
    case Op::Atanh:
      return {.domain = true, .overflow = true};
    case Op::Sinh:
    case Op::Cosh:
    case Op::Expm1:
    case Op::Hypot:
      return {.overflow = true};
    case Op::Exp:
    case Op::Exp2:
      return {.overflow = true, .underflow = true};
    case Op::Erfc:
    case Op::Atan2:
      return {.underflow = true};
    case Op::Power:
      return {true, true, true};
    default:
      return {};
  }
}

/// Zero if the call leaves `errno` alone.
Value error_number(Op op, const std::vector<Value>& arguments, const Value& result) {
  const Value zero = ir::floating(0, result.dtype());
  const Value infinity = ir::floating(std::numeric_limits<double>::infinity(), result.dtype());
  const auto numbered = [](const Value& condition, int number, const Value& otherwise) {
    return apply(Op::Select, {condition, ir::integer(number, DType::Int32), otherwise});
  };
  Value number = ir::integer(0, DType::Int32);
  if (op == Op::Sqrt) return numbered(apply(Op::Less, {arguments[0], zero}), EDOM, number);

  Value are_numbers = ir::boolean(true);
  Value are_finite = ir::boolean(true);
  for (const Value& argument : arguments) {
    are_numbers = are_numbers && apply(Op::Equal, {argument, argument});
    are_finite = are_finite && apply(Op::Less, {apply(Op::Abs, {argument}), infinity});
  }
  const Errors errors = errors_of(op);
  const Value overflows =
      ir::boolean(errors.overflow) && apply(Op::Equal, {apply(Op::Abs, {result}), infinity});
  const Value underflows = ir::boolean(errors.underflow) && apply(Op::Equal, {result, zero}) &&
                           apply(Op::NotEqual, {arguments[0], zero});
  // These two also report a result that was rounded up to the least `float`.
  const bool is_early = result.dtype() == DType::Float32 && (op == Op::Exp || op == Op::Exp2);
  const Value is_tiny = apply(
      Op::Less, {arguments[0], ir::floating(op == Op::Exp ? -0x1.9d1d9ep6 : -149, result.dtype())});
  number = numbered(are_finite && (overflows || (is_early ? is_tiny : underflows)), ERANGE, number);
  return numbered(
      ir::boolean(errors.domain) && are_numbers && apply(Op::NotEqual, {result, result}), EDOM,
      number);
}

/// The callee reads where it likes in what its arguments point into.
void refuse_if_it_may_see_stores(Context& context, llvm::CallBase& call, const std::string& name) {
  for (llvm::BasicBlock* block : context.root.blocks()) {
    for (llvm::Instruction& instruction : *block) {
      auto* bulk = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction);
      auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
      if (!bulk && !store) continue;
      llvm::Value* target =
          llvm::getUnderlyingObject(bulk ? bulk->getRawDest() : store->getPointerOperand());
      if (context.census.is_inside(target) ||
          llvm::isRefSet(context.analyses.aliases.getModRefInfo(
              &call, llvm::MemoryLocation::getBeforeOrAfter(target))))
        throw lift::Unliftable(fmt::format("it calls {}, which may read what it writes", name));
    }
  }
}

std::size_t part_taken_by(llvm::User& user) {
  if (auto* field = llvm::dyn_cast<llvm::ExtractValueInst>(&user)) return field->getIndices()[0];
  return llvm::cast<llvm::ConstantInt>(user.getOperand(1))->getZExtValue();
}

}  // namespace

bool may_set_errno(const llvm::CallBase& call, const llvm::TargetLibraryInfo& library) {
  const auto op = math_op_of(call, library);
  if (!op || call.onlyReadsMemory()) return false;
  const auto never = [&](llvm::FPClassTest classes) {
    return llvm::computeKnownFPClass(call.getArgOperand(0), call.getDataLayout(), classes)
        .isKnownNever(classes);
  };
  if (op == Op::Sqrt) return !never(llvm::fcNegInf | llvm::fcNegNormal | llvm::fcNegSubnormal);
  if (op == Op::Sin || op == Op::Cos || op == Op::Tan) return !never(llvm::fcInf);
  const Errors errors = errors_of(*op);
  return errors.domain || errors.overflow || errors.underflow;
}

void lift_math(Context& context, llvm::CallBase& call) {
  lift::Writer& out = context.out;
  const Op op = *math_op_of(call, context.analyses.library);
  std::vector<Value> arguments;
  for (llvm::Value* argument : call.args())
    arguments.push_back(out.let(value_of(context, argument)));
  const Value result = out.let(apply(op, arguments));
  out.binding(&call).value = result;
  if (!may_set_errno(call, context.analyses.library)) return;
  const Value number = error_number(op, arguments, result);
  if (ir::is_literal(number)) throw lift::Unliftable("it has a math call that always fails");
  out.emit(ir::Block{ir::Store{{*context.sketch.errors, {}}, number, std::nullopt}});
}

void lift_pure_call(Context& context, llvm::CallBase& call) {
  const std::string name = llvm::demangle(call.getCalledFunction()->getName());
  if (call.mayReadFromMemory() &&
      llvm::any_of(call.args(), [](const llvm::Use& a) { return a->getType()->isPointerTy(); }))
    refuse_if_it_may_see_stores(context, call, name);
  // The guard's routine takes each integer and pointer as a word, and has the constants built in.
  std::vector<ir::Operand> arguments;
  for (llvm::Value* argument : call.args()) {
    if (llvm::isa<llvm::Constant>(argument)) continue;
    const Value value = argument->getType()->isPointerTy()
                            ? number_of(context, address_of(context, argument))
                            : value_of(context, argument);
    arguments.emplace_back(ir::is_float(value.dtype()) ? value : ir::cast(value, DType::Int64));
  }
  const auto make = [&](llvm::Value* wanted, std::size_t part) {
    lift::Writer& out = context.out;
    const DType dtype = dtype_of(wanted);
    const ir::Memlet result = out.new_register(ir::is_float(dtype) ? dtype : DType::Int64);
    const Value routine = typed_input(context, {Source::Kind::Routine, &call, part}, DType::UInt64);
    out.add(out.allocation(result));
    out.emit(ir::Block{ir::Routine{name, routine, arguments, {}, result.container}});
    const Value value = out.let(ir::cast(ir::load(result), dtype));
    out.binding(wanted).value = value;
  };
  if (dtype_for(call.getType())) return make(&call, 0);
  for (llvm::User* user : call.users()) make(user, part_taken_by(*user));
}

}  // namespace levada::plugin
