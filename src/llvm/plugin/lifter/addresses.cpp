#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

#include <algorithm>
#include <numeric>

#include "lift/conditions.hpp"
#include "lift/groups.hpp"
#include "lift/polynomials.hpp"
#include "llvm/plugin/lifter/context.hpp"

namespace levada::plugin {
namespace {

using ir::DType;
using ir::Op;
using lift::BaseId;
using Kind = lift::Base::Kind;

Kind kind_of(const Context& context, const Address& address) {
  return context.sketch.bases[address.base].kind;
}

llvm::Type* pointer_type(const Context& context) {
  return llvm::PointerType::getUnqual(context.root.getHeader()->getContext());
}

BaseId rows_of(Context& context, const Address& entry, std::int64_t stride) {
  std::vector<lift::Base>& bases = context.sketch.bases;
  const std::int64_t field = entry.offsets.back().constant_term();
  for (const Rows& known : context.rows) {
    const std::int64_t common = std::gcd(stride, known.stride);
    if (bases[known.base].table == entry.base &&
        (common == 0 ? field == known.field : (field - known.field) % common == 0))
      return known.base;
  }
  context.rows.push_back({bases.size(), stride, field});
  bases.push_back({Kind::Row, bases[entry.base].name, entry.base});
  return bases.size() - 1;
}

Address row(Context& context, llvm::LoadInst& load) {
  Address entry = address_of(context, load.getPointerOperand());
  if (kind_of(context, entry) == Kind::Local || kind_of(context, entry) == Kind::Turn)
    throw lift::Unliftable("it loads pointers from a table that it makes or swaps");
  if (!context.census.is_inside(&load)) {
    if (kind_of(context, entry) != Kind::Fixed ||
        !context.sketch.bets.is_invariant(entry.offsets[0]))
      return {fixed_base(context, {Source::Kind::Given, &load}), {0}};
    reading(context, {entry.base, entry.offsets[0], load.getType(), nullptr, {&load}});
  }
  const auto lesson = context.lessons.rows.find(&load);
  const bool is_taught = lesson != context.lessons.rows.end();
  entry.base =
      rows_of(context, entry, is_taught ? lesson->second : lift::step_of(entry.offsets.back()));
  entry.offsets.emplace_back(0);
  return entry;
}

Address selected(Context& context, llvm::SelectInst& select) {
  const ir::Value condition = value_of(context, select.getCondition());
  Address first = address_of(context, select.getTrueValue());
  const Address second = address_of(context, select.getFalseValue());
  if (first.base != second.base) throw lift::Unliftable("it chooses between different arrays");
  for (std::size_t level = 0; level < first.offsets.size(); ++level) {
    Expr& offset = first.offsets[level];
    const Expr other = second.offsets[level];
    if (offset == other) continue;
    // The size of an element stays a factor, where subscripts can be told from it.
    const std::int64_t unit = lift::common_factor(offset, other);
    const Expr yes = *lift::divide_exactly(offset, unit);
    const Expr no = *lift::divide_exactly(other, unit);
    const auto expr = context.out.choose(condition, yes, no);
    offset = unit * (expr ? *expr
                          : context.out.let_index(
                                ir::apply(Op::Select, {condition, ir::index(yes), ir::index(no)})));
  }
  return first;
}

Address computed(Context& context, llvm::Value* pointer) {
  if (auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer)) {
    Address address = address_of(context, step->getPointerOperand());
    address.offsets.back() =
        address.offsets.back() + offset_of(context, *step, [&](llvm::Value* index) {
          return index->getType()->isIntegerTy(64) ? congruent(context, index)
                                                   : exact(context, index);
        });
    return address;
  }
  if (context.census.is_local(pointer))
    throw lift::Unliftable("a local array lives on from one iteration to the next");
  if (!context.lessons.rows.contains(pointer)) {
    if (const auto source = source_of(context, pointer)) return {fixed_base(context, *source), {0}};
  }
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(pointer)) return row(context, *load);
  if (auto* select = llvm::dyn_cast<llvm::SelectInst>(pointer)) return selected(context, *select);
  if (auto* freeze = llvm::dyn_cast<llvm::FreezeInst>(pointer))
    return address_of(context, freeze->getOperand(0));
  throw lift::Unliftable("it uses a pointer of unknown origin");
}

/// A row that is the same throughout is also a pointer that the guard can read.
Address settled(Context& context, const Address& address) {
  const lift::Base& base = context.sketch.bases[address.base];
  if (address.offsets.size() != 2 || !context.sketch.bets.is_invariant(address.offsets[0]))
    return address;
  const Source source = reading(context, {base.table, address.offsets[0], pointer_type(context)});
  return {fixed_base(context, source), {address.offsets[1]}};
}

ir::Value start_of_turn(Context& context, BaseId turn) {
  const lift::Rotation& rotation = *lift::rotation_of(turn, context.sketch);
  const auto place = std::ranges::find(rotation.turns, turn) - rotation.turns.begin();
  const Expr now = sym::mod(context.rounds + place, std::ssize(rotation.turns));
  ir::Value start = number_of(context, rotation.starts[0]);
  for (std::int64_t other = 1; other < std::ssize(rotation.starts); ++other)
    start = ir::apply(Op::Select,
                      {ir::equal(now, other), number_of(context, rotation.starts[other]), start});
  return start;
}

ir::Value start_of(Context& context, const Address& address) {
  switch (kind_of(context, address)) {
    case Kind::Fixed:
      if (is_null(context, address.base)) return ir::index(0);
      return typed_input(context, {Source::Kind::Number, nullptr, address.base}, DType::Int64);
    case Kind::Turn:
      return start_of_turn(context, address.base);
    case Kind::Row:
      break;
    case Kind::Local:
      throw lift::Unliftable("it lets out the address of memory that it allocates");
  }
  const Address entry{context.sketch.bases[address.base].table,
                      {address.offsets.begin(), address.offsets.end() - 1}};
  const ir::Memlet place = context.out.element(entry, DType::Int64);
  const auto known = context.out.index_in(place);
  return known ? ir::index(*known) : context.out.read(place);
}

}  // namespace

bool is_null(const Context& context, BaseId base) {
  const auto source = context.lifted.bases.find(base);
  return source != context.lifted.bases.end() &&
         llvm::isa_and_nonnull<llvm::ConstantPointerNull>(source->second.value);
}

Expr offset_of(Context& context, llvm::GEPOperator& step,
               const std::function<Expr(llvm::Value*)>& index_of) {
  const llvm::DataLayout& layout = context.root.getHeader()->getDataLayout();
  llvm::MapVector<llvm::Value*, llvm::APInt> scaled;
  llvm::APInt constant(64, 0);
  if (!step.collectOffset(layout, 64, scaled, constant))
    throw lift::Unliftable("it steps over elements of unknown size");
  Expr offset = constant.getSExtValue();
  for (const auto& [index, scale] : scaled) {
    if (dtype_of(index) == DType::Bool) throw lift::Unliftable("it does arithmetic on single bits");
    offset = offset + index_of(index) * scale.getSExtValue();
  }
  return offset;
}

Address address_of(Context& context, llvm::Value* pointer) {
  pointer = resolved(context, pointer);
  if (auto known = context.out.find(pointer, &lift::Binding::address)) return *std::move(known);
  Address address = computed(context, pointer);
  context.out.binding(pointer).address = address;
  return address;
}

ir::Value number_of(Context& context, const Address& address) {
  const ir::Value start = start_of(context, settled(context, address));
  const Expr offset = address.offsets.back();
  return offset == 0 ? start : ir::apply(Op::Add, {start, ir::index(offset)});
}

Expr distance(Context& context, const Address& first, const Address& second) {
  const Expr apart = first.offsets.back() - second.offsets.back();
  if (first.base == second.base &&
      std::equal(first.offsets.begin(), first.offsets.end() - 1, second.offsets.begin()))
    return apart;
  const Address to = settled(context, first);
  const Address from = settled(context, second);
  const auto is_fixed = [&](const Address& address) {
    return kind_of(context, address) == Kind::Fixed && !is_null(context, address.base);
  };
  if (is_fixed(to) && is_fixed(from)) {
    if (to.base < from.base) return -distance(context, from, to);
    return apart +
           (to.base == from.base
                ? 0
                : index_input(context, {Source::Kind::Distance, nullptr, to.base, from.base}, 64));
  }
  const ir::Value end = start_of(context, to);
  const ir::Value start = start_of(context, from);
  if (kind_of(context, to) == Kind::Row && kind_of(context, from) == Kind::Row)
    return apart + *ir::as_expr(end) - *ir::as_expr(start);
  return apart + context.out.let_index(ir::apply(Op::Subtract, {end, start}));
}

ir::Value pointer_test(Context& context, llvm::ICmpInst& comparison) {
  Address left = address_of(context, comparison.getOperand(0));
  Address right = address_of(context, comparison.getOperand(1));
  const llvm::CmpInst::Predicate predicate = comparison.getPredicate();
  if (llvm::ICmpInst::isGT(predicate) || llvm::ICmpInst::isGE(predicate)) std::swap(left, right);
  if (!comparison.isEquality()) {
    const Expr gap = distance(context, right, left);
    return comparison.isStrictPredicate() ? ir::less(0, gap) : ir::less_equal(0, gap);
  }
  std::optional<ir::Value> is_same;
  if (left.base != right.base &&
      (kind_of(context, left) == Kind::Local || kind_of(context, right) == Kind::Local)) {
    is_same = ir::boolean(false);
  } else if (is_null(context, left.base) || is_null(context, right.base)) {
    const ir::Value first = number_of(context, left);
    is_same = ir::apply(Op::Equal, {first, number_of(context, right)});
  } else {
    const Expr gap = distance(context, left, right);
    is_same = lift::same_index(gap, 0, context.out.scope());
  }
  return comparison.isTrueWhenEqual() ? *is_same : !*is_same;
}

}  // namespace levada::plugin
