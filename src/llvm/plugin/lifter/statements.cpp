#include <llvm/IR/Constants.h>
#include <llvm/IR/IntrinsicInst.h>

#include "lift/polynomials.hpp"
#include "llvm/plugin/lifter/call_kinds.hpp"
#include "llvm/plugin/lifter/context.hpp"

namespace levada::plugin {
namespace {

using ir::DType;
using llvm::Instruction;

/// LLVM copies and clears a few bytes as an integer, whatever they are.
bool is_only_moved(llvm::Value* value) {
  const auto stores_it = [&](const llvm::User* user) { return llvm::isa<llvm::StoreInst>(user); };
  return value->getType()->isIntegerTy() &&
         (llvm::isa<llvm::ConstantInt>(value) ||
          (llvm::isa<llvm::LoadInst>(value) && llvm::all_of(value->users(), stores_it)));
}

/// `moved` is what `access` loads or stores.
ir::Memlet element_of(Context& context, Instruction& access, llvm::Value* moved) {
  const Address address = address_of(context, llvm::getLoadStorePointerOperand(&access));
  DType dtype = dtype_of(moved);
  if (dtype == DType::Bool) throw lift::Unliftable("it keeps single bits in memory");

  if (is_only_moved(moved)) {
    llvm::Value* key = llvm::isa<llvm::Constant>(moved) ? &access : moved;
    context.untyped.emplace(key, address.base);
    const auto lesson = context.lessons.dtypes.find(key);
    if (lesson != context.lessons.dtypes.end() &&
        ir::size_in_bytes(lesson->second) <= ir::size_in_bytes(dtype))
      dtype = lesson->second;
  } else {
    context.typed[address.base].insert(dtype);
  }
  const std::int64_t size = ir::size_in_bytes(dtype);
  const Expr offset = address.offsets.back();
  const bool is_local = context.sketch.bases[address.base].kind == lift::Base::Kind::Local;
  if (std::cmp_less(llvm::getLoadStoreAlignment(&access).value(), size) &&
      (lift::step_of(offset) % size != 0 || (is_local && offset.constant_term() % size != 0)))
    throw lift::Unliftable("it has an access that may not be aligned");
  return context.out.element(address, dtype);
}

/// The elements that a `whole` covers from `first` on: two, say, if it is a pair of floats.
std::vector<ir::Memlet> elements_under(ir::Memlet first, DType whole) {
  const int size = ir::size_in_bytes(first.container.dtype);
  std::vector<ir::Memlet> elements;
  for (int offset = 0; offset < ir::size_in_bytes(whole); offset += size) {
    elements.push_back(first);
    first.subscripts.back() = first.subscripts.back() + size;
  }
  return elements;
}

/// The bytes of `value` from `offset` on, as a `dtype`.
ir::Value piece_of(const ir::Value& value, std::int64_t offset, DType dtype) {
  if (ir::size_in_bytes(value.dtype()) == ir::size_in_bytes(dtype))
    return ir::bitcast(value, dtype);
  const ir::Value shifted =
      ir::apply(ir::Op::ShiftRight, {value, ir::integer(8 * offset, value.dtype())});
  return ir::bitcast(ir::cast(shifted, bits_for(dtype)), dtype);
}

ir::Value read_in_pieces(Context& context, llvm::LoadInst& load,
                         const std::vector<ir::Memlet>& places) {
  const DType dtype = dtype_of(&load);
  std::vector<ir::Value>& pieces = context.pieces[&load] = {};
  ir::Value whole = ir::integer(0, dtype);
  for (const ir::Memlet& place : places) {
    const ir::Value shift =
        ir::integer(8 * std::ssize(pieces) * ir::size_in_bytes(place.container.dtype), dtype);
    const ir::Value bits =
        ir::bitcast(pieces.emplace_back(context.out.read(place)), bits_for(place.container.dtype));
    whole = ir::apply(ir::Op::Or, {whole, ir::apply(ir::Op::ShiftLeft,
                                                    {ir::cast(as_unsigned(bits), dtype), shift})});
  }
  return whole;
}

void lift_store(Context& context, llvm::StoreInst& store) {
  llvm::Value* moved = store.getValueOperand();
  const ir::Value value = value_of(context, moved);
  const std::vector<ir::Memlet> places =
      elements_under(element_of(context, store, moved), value.dtype());
  const auto pieces = context.pieces.find(moved);
  for (std::int64_t number = 0; number < std::ssize(places); ++number) {
    const DType dtype = places[number].container.dtype;
    context.out.write(places[number],
                      pieces != context.pieces.end()
                          ? pieces->second.at(number)
                          : piece_of(value, number * ir::size_in_bytes(dtype), dtype));
  }
}

void lift_call(Context& context, llvm::CallBase& call) {
  switch (kind_of(call, context.analyses.library)) {
    case CallKind::Math:
      return lift_math(context, call);
    case CallKind::Pure:
      return lift_pure_call(context, call);
    case CallKind::Fill:
    case CallKind::Copy:
      return lift_fill_or_copy(context, call);
    case CallKind::Allocate:
      return lift_allocation(context, call);
    case CallKind::Lifetime:
      // Where a loop has been rotated, one life begins in its latch and goes on in its header.
      if (call.getIntrinsicID() == llvm::Intrinsic::lifetime_start &&
          !context.out.find(call.getArgOperand(1), &lift::Binding::address))
        lift_allocation(context, *llvm::cast<Instruction>(call.getArgOperand(1)));
      return;
    case CallKind::Free:
      if (context.sketch.bases[address_of(context, call.getArgOperand(0)).base].kind !=
          lift::Base::Kind::Local)
        throw lift::Unliftable("it frees memory from before the loop");
      return;
    case CallKind::Hint:
    case CallKind::Arithmetic:
    case CallKind::Unknown:
      return;
  }
}

/// Anything else is written out wherever it is used.
bool is_worth_a_name(const Context& context, Instruction& instruction) {
  const llvm::Type* type = instruction.getType();
  if (type->isPointerTy() || type->isIntegerTy(1) || context.census.is_subscript(&instruction) ||
      llvm::isa<llvm::SelectInst, llvm::CastInst, llvm::UnaryOperator>(instruction) ||
      is_extreme(&instruction))
    return false;
  return instruction.hasNUsesOrMore(2) || instruction.getOpcode() == Instruction::FDiv ||
         instruction.getOpcode() == Instruction::FRem;
}

}  // namespace

ir::Memlet place_read_by(Context& context, llvm::LoadInst& load) {
  return element_of(context, load, &load);
}

ir::Value lift_load(Context& context, llvm::LoadInst& load) {
  const ir::Memlet place = place_read_by(context, load);
  const DType dtype = dtype_of(&load);
  std::optional<ir::Value> value;
  if (const auto places = elements_under(place, dtype); places.size() > 1) {
    value = read_in_pieces(context, load, places);
  } else if (context.census.is_subscript(&load) && ir::size_in_bytes(dtype) >= 4) {
    // LLVM reloads a bound after each store that may change it, which the guard rules out.
    const auto known = context.out.index_in(place);
    const ir::Value number = known ? ir::index(*known) : context.out.read(place, DType::Int64);
    context.out.binding(&load).congruent = context.out.binding(&load).as_signed =
        ir::as_expr(number);
    value = ir::cast(number, dtype);
  } else {
    value = ir::bitcast(context.out.read(place), dtype);
  }
  return *(context.out.binding(&load).value = value);
}

void lift_instruction(Context& context, Instruction& instruction) {
  locate(context, instruction.getDebugLoc().get());
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
    if (!load->getType()->isPointerTy() && !context.census.is_hoisted(load) &&
        !context.out.find(load, &lift::Binding::value))
      lift_load(context, *load);
  } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
    lift_store(context, *store);
  } else if (llvm::isa<llvm::AllocaInst>(instruction)) {
    lift_allocation(context, instruction);
  } else if (!context.census.is_arithmetic(&instruction)) {
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) lift_call(context, *call);
  } else if (is_worth_a_name(context, instruction)) {
    const ir::Value named = context.out.let(value_of(context, &instruction));
    context.out.binding(&instruction).value = named;
  } else if (instruction.getType()->isIntegerTy() && context.census.is_subscript(&instruction) &&
             !context.census.is_transparent(&instruction) &&
             !llvm::isa<llvm::PtrToIntInst>(instruction)) {
    // All its uses are to have one symbol, so that a test of it says something about a subscript.
    congruent(context, &instruction);
  }
}

}  // namespace levada::plugin
