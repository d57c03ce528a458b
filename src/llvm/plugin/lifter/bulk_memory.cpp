#include <llvm/IR/Constants.h>
#include <llvm/IR/DataLayout.h>
#include <llvm/IR/IntrinsicInst.h>

#include "lift/polynomials.hpp"
#include "llvm/plugin/lifter/context.hpp"

namespace levada::plugin {
namespace {

using ir::DType;

/// More than this may well be refused, and the user's code then has something to say about it.
constexpr std::int64_t kLargestAllocation = std::int64_t{1} << 30;
constexpr std::int64_t kMostWrittenOut = 4;

/// Calls `body` with each number from zero up to `count`.
void repeat(Context& context, Expr count, const std::function<void(Expr)>& body) {
  if (const auto few = count.as_constant(); few && *few <= kMostWrittenOut) {
    for (std::int64_t number = 0; number < *few; ++number) body(number);
    return;
  }
  lift::Writer& out = context.out;
  out.open();
  const ir::Symbol index = context.sketch.names.symbol();
  out.frame().scope.enter_loop(index, 0, count);
  body(index);
  const ir::NodePtr nodes = out.make(ir::Sequence{out.close().nodes});
  out.emit_loop(out.make(ir::For{{index, 0, count, nodes}}));
}

ir::Memlet element(Context& context, Address address, Expr number, DType dtype) {
  address.offsets.back() = address.offsets.back() + number * ir::size_in_bytes(dtype);
  return context.out.element(address, dtype);
}

void fill(Context& context, const Address& target, Expr count, const ir::Value& value) {
  repeat(context, count, [&](Expr number) {
    context.out.write(element(context, target, number, value.dtype()), value);
  });
}

void copy(Context& context, const Address& target, const Address& source, Expr count, DType dtype,
          bool is_backward) {
  repeat(context, count, [&](Expr step) {
    const Expr number = is_backward ? count - 1 - step : step;
    const ir::Value value = context.out.read(element(context, source, number, dtype));
    context.out.write(element(context, target, number, dtype), value);
  });
}

/// Different bases are apart, or else the guard takes the original loop.
void move(Context& context, const Address& target, const Address& source, Expr count, DType dtype) {
  lift::Writer& out = context.out;
  const Expr ahead = source.offsets.back() - target.offsets.back();
  const bool is_forward = target.base != source.base || out.scope().proves(ahead);
  if (is_forward || out.scope().proves(-ahead))
    return copy(context, target, source, count, dtype, !is_forward);
  std::array<std::vector<ir::NodePtr>, 2> arms;
  for (const bool is_backward : {false, true}) {
    out.open();
    copy(context, target, source, count, dtype, is_backward);
    arms.at(is_backward) = out.close().nodes;
  }
  out.emit_if(ir::less_equal(0, ahead), arms[0], arms[1]);
  out.frame().held.clear();
}

/// The type that the nest takes this memory as, if the bytes come in whole elements of that.
DType dtype_moved(Context& context, llvm::Value* key, const std::vector<Address>& places,
                  Expr bytes) {
  for (const Address& place : places) context.untyped.emplace(key, place.base);
  const auto lesson = context.lessons.dtypes.find(key);
  const auto is_whole = [&](DType dtype) {
    const std::int64_t size = ir::size_in_bytes(dtype);
    const auto divides = [&](Expr length) {
      return lift::divide_exactly(length, size).has_value();
    };
    return std::ranges::all_of(
               places, [&](const Address& place) { return divides(place.offsets.back()); }) &&
           (divides(bytes) ||
            (lesson != context.lessons.dtypes.end() && context.sketch.bets.is_invariant(bytes)));
  };
  if (lesson != context.lessons.dtypes.end() && is_whole(lesson->second)) {
    const std::int64_t size = ir::size_in_bytes(lesson->second);
    context.sketch.bets.require(-sym::mod(lift::divide(bytes, size).remainder, size));
    return lesson->second;
  }
  return is_whole(DType::Int64)   ? DType::Int64
         : is_whole(DType::Int32) ? DType::Int32
                                  : DType::Int8;
}

ir::Value repeated(const ir::Value& byte, DType dtype) {
  const DType word = bits_for(dtype);
  const ir::Value ones = ir::integer(0x0101010101010101, word);
  return ir::bitcast(ir::apply(ir::Op::Multiply, {ir::cast(as_unsigned(byte), word), ones}), dtype);
}

Expr elements_in(Expr bytes, DType dtype) {
  const lift::Division parts = lift::divide(bytes, ir::size_in_bytes(dtype));
  return parts.quotient + sym::floor_div(parts.remainder, ir::size_in_bytes(dtype));
}

Expr length_of(Context& context, llvm::Value* size) {
  return exact(context, size, size->getType()->isIntegerTy(64) ? Sign::Signed : Sign::Unsigned);
}

Expr bytes_allocated(Context& context, llvm::Instruction& instruction) {
  if (auto* stack = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
    const auto each =
        instruction.getDataLayout().getTypeAllocSize(stack->getAllocatedType()).getFixedValue();
    return length_of(context, stack->getArraySize()) * static_cast<std::int64_t>(each);
  }
  Expr bytes = 1;
  for (llvm::Value* factor : llvm::cast<llvm::CallBase>(instruction).args())
    bytes = bytes * length_of(context, factor);
  return bytes;
}

}  // namespace

void lift_fill_or_copy(Context& context, llvm::CallBase& call) {
  auto& bulk = llvm::cast<llvm::MemIntrinsic>(call);
  const Expr bytes = length_of(context, bulk.getLength());
  const Address target = address_of(context, bulk.getRawDest());
  if (auto* set = llvm::dyn_cast<llvm::MemSetInst>(&call)) {
    const DType dtype = dtype_moved(context, &call, {target}, bytes);
    return fill(context, target, elements_in(bytes, dtype),
                repeated(value_of(context, set->getValue()), dtype));
  }
  const Address source =
      address_of(context, llvm::cast<llvm::MemTransferInst>(call).getRawSource());
  const DType dtype = dtype_moved(context, &call, {target, source}, bytes);
  if (llvm::isa<llvm::MemMoveInst>(call))
    return move(context, target, source, elements_in(bytes, dtype), dtype);
  copy(context, target, source, elements_in(bytes, dtype), dtype, false);
}

void lift_allocation(Context& context, llvm::Instruction& instruction) {
  const Expr bytes = bytes_allocated(context, instruction);
  const lift::Scope& scope = context.out.scope();
  if (!scope.ensure(bytes) || !scope.confirm(kLargestAllocation - bytes))
    throw lift::Unliftable("data decides how much it allocates");
  const ir::Container placeholder = context.sketch.names.container(DType::UInt8);
  context.out.emit(ir::Block{ir::Allocate{placeholder, ir::dense_layout({bytes})}});
  const Address start{context.sketch.bases.size(), {0}};
  context.sketch.bases.push_back({lift::Base::Kind::Local, "a temporary array", 0, placeholder});
  context.out.binding(&instruction).address = start;

  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  if (!call || call->getCalledFunction()->getName() != "calloc") return;
  const DType dtype = dtype_moved(context, &instruction, {start}, bytes);
  fill(context, start, elements_in(bytes, dtype), ir::integer(0, dtype));
}

}  // namespace levada::plugin
