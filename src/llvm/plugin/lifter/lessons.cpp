#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Instructions.h>

#include <algorithm>
#include <numeric>

#include "lift/groups.hpp"
#include "lift/visit.hpp"
#include "llvm/plugin/lifter/context.hpp"

namespace levada::plugin {
namespace {

using lift::BaseId;

/// `a[0]` must be a row like `a[i]`, or the guard would find the two to overlap.
void learn_row(Context& context, llvm::LoadInst* load, BaseId table, Expr offset) {
  for (const Rows& rows : context.rows) {
    if (context.sketch.bases[rows.base].table == table && rows.stride != 0 &&
        (offset.constant_term() - rows.field) % rows.stride == 0)
      context.lessons.rows.emplace(load, rows.stride);
  }
}

void learn_rows(Context& context) {
  for (const auto& [load, number] : context.hoisted) {
    const Reading& reading = context.lifted.readings[number];
    if (reading.type->isPointerTy()) learn_row(context, load, reading.base, reading.offset);
  }
  for (const auto& [base, source] : context.lifted.bases) {
    auto* load = llvm::dyn_cast_or_null<llvm::LoadInst>(source.value);
    if (!load || !load->isSimple()) continue;
    std::int64_t offset = 0;
    llvm::GetPointerBaseWithConstantOffset(load->getPointerOperand(), offset,
                                           load->getDataLayout());
    const llvm::Value* table = llvm::getUnderlyingObject(load->getPointerOperand());
    for (const auto& [other, its] : context.lifted.bases)
      if (its.value == table) learn_row(context, load, other, offset);
  }
}

/// The guard would find that out at each call, and decline.
void learn_overwritten_readings(Context& context, const std::vector<lift::Access>& accesses) {
  for (const auto& [load, number] : context.hoisted) {
    const Reading& reading = context.lifted.readings[number];
    if (reading.type->isPointerTy()) continue;
    const ir::DType dtype = dtype_of(load);
    const bool is_field = reading.offset.as_constant() && context.census.is_subscript(load);
    const bool may_clash = std::ranges::any_of(accesses, [&](const lift::Access& access) {
      if (!access.writes || context.sketch.memory.at(access.memlet.container) != reading.base ||
          access.memlet.container.dtype != dtype)
        return false;
      const Expr ahead = reading.offset - access.memlet.subscripts[0];
      return !access.scope.proves(-ahead - 1) &&
             !(is_field ? access.scope.confirm(ahead - 1) : access.scope.proves(ahead - 1));
    });
    // Buffers that take turns are written under other names.
    const bool is_swapped =
        std::ranges::any_of(context.sketch.rotations, [&](const lift::Rotation& rotation) {
          return std::ranges::count(rotation.starts, reading.base, &Address::base) != 0;
        });
    if (may_clash || is_swapped) context.lessons.unhoisted.insert(load);
  }
}

void learn_dtypes(Context& context) {
  const auto types_of = [&](BaseId base) -> std::set<ir::DType>& {
    const lift::Rotation* rotation = lift::rotation_of(base, context.sketch);
    std::set<ir::DType>& own = context.typed[base];
    for (const BaseId turn : rotation ? rotation->turns : std::vector<BaseId>{})
      if (turn != base) own.insert(context.typed[turn].begin(), context.typed[turn].end());
    return own;
  };
  // A type passes along a chain of copies.
  for (std::size_t before = SIZE_MAX; before != context.lessons.dtypes.size();) {
    before = context.lessons.dtypes.size();
    for (const auto& [mover, base] : context.untyped) {
      std::set<ir::DType>& types = types_of(base);
      if (types.size() == 1) context.lessons.dtypes.emplace(mover, *types.begin());
      if (types.empty() && context.lessons.dtypes.contains(mover)) {
        types.insert(context.lessons.dtypes.at(mover));
        before = SIZE_MAX;
      }
    }
  }
}

}  // namespace

void draw_lessons(Context& context, const ir::NodePtr& body) {
  learn_rows(context);
  if (!body) return;
  if (!context.hoisted.empty())
    learn_overwritten_readings(context, lift::accesses_in(body, context.sketch));
  learn_dtypes(context);
}

}  // namespace levada::plugin
