#include <llvm/IR/Instructions.h>

#include <algorithm>

#include "lift/polynomials.hpp"
#include "llvm/plugin/lifter/control.hpp"

namespace levada::plugin {
namespace {

using ir::DType;
using ir::Memlet;
using ir::Value;

class Merger {
 public:
  Merger(Control& control, const Value& condition, Arm first, Arm second)
      : control_(control),
        context_(control.context),
        out_(context_.out),
        condition_(condition),
        arms_{std::move(first), std::move(second)} {}

  Arrival run(llvm::BasicBlock* join) {
    const std::vector<llvm::PHINode*> phis = phis_of(context_, join);
    Arrival merged;
    for (std::size_t place = 0; place < phis.size(); ++place)
      merged.push_back(merge_phi(phis[place], arms_[0].arrival[place], arms_[1].arrival[place]));
    for (std::size_t side = 0; side < arms_.size(); ++side) {
      out_.reopen(std::move(arms_.at(side).frame));
      out_.assign(stores_.at(side));
      arms_.at(side).frame = out_.close();
    }
    out_.emit_if(condition_, arms_[0].frame.nodes, arms_[1].frame.nodes);
    out_.frame().held = arms_[0].frame.held;
    std::erase_if(out_.frame().held, [&](const lift::Held& held) {
      return !is_older(held.value) || !out_.predates(held.place, first_name()) ||
             std::ranges::count(arms_[1].frame.held, held) == 0;
    });
    for (Carried& phi : merged) read_back(context_, phi);
    return merged;
  }

 private:
  std::uint32_t first_name() const { return arms_[0].frame.first_name; }
  bool is_older(const Value& value) const { return out_.predates(value, first_name()); }

  Carried merge_phi(llvm::PHINode* phi, const Carried& first, const Carried& second) {
    if (first.base != second.base) {
      // As where a `std::vector` is empty.
      for (const bool is_first : {true, false}) {
        if (is_null(context_, *(is_first ? first : second).base))
          context_.lessons.avoided.insert(arms_.at(is_first ? 0 : 1).edge);
      }
      throw lift::Unliftable("it chooses between different arrays");
    }
    Carried merged{{}, first.base};
    for (std::size_t part = 0; part < first.parts.size(); ++part)
      merged.parts.push_back(merge_part(phi, first.parts[part], second.parts[part]));
    return merged;
  }

  /// It may be a load, which is good just after the branch.
  Value merge_part(llvm::PHINode* phi, const Value& first, const Value& second) {
    const bool are_older = is_older(first) && is_older(second);
    if (are_older && first == second) return first;
    if (are_older && has_indices(context_, phi)) {
      if (const auto expr = chosen_index(*ir::as_expr(first), *ir::as_expr(second),
                                         phi->getType()->isPointerTy()))
        return ir::index(*expr);
    }
    const bool is_pointer = phi->getType()->isPointerTy();
    if (const auto element = is_pointer ? std::nullopt : element_with(first, second, dtype_of(phi)))
      return ir::cast(ir::load(*element), first.dtype());
    auto home = is_pointer ? std::nullopt : home_of_kin(control_, phi, taken_);
    if (!home && are_older && !has_indices(context_, phi))
      return ir::apply(ir::Op::Select, {condition_, first, second});
    if (!home) {
      home = out_.new_register(first.dtype());
      out_.add(out_.allocation(*home));
    }
    taken_.push_back(*home);
    stores_[0].push_back({*home, first});
    stores_[1].push_back({*home, second});
    return ir::load(*home);
  }

  std::optional<Expr> chosen_index(Expr first, Expr second, bool is_offset) const {
    const std::int64_t unit = is_offset ? lift::common_factor(first, second) : 1;
    const auto expr = out_.choose(condition_, *lift::divide_exactly(first, unit),
                                  *lift::divide_exactly(second, unit));
    return expr ? std::optional(unit * *expr) : std::nullopt;
  }

  /// LLVM makes a phi of a load whose value it has at hand in each arm.
  std::optional<Memlet> element_with(const Value& first, const Value& second, DType dtype) const {
    const std::array values{ir::cast(first, dtype), ir::cast(second, dtype)};
    for (const std::size_t side : {0, 1}) {
      for (const lift::Held& held : arms_.at(side).frame.held) {
        if (held.value == values.at(side) && context_.sketch.base_of(held.place.container) &&
            out_.predates(held.place, first_name()) &&
            arms_.at(1 - side).frame.holds(held.place, values.at(1 - side)))
          return held.place;
      }
    }
    return std::nullopt;
  }

  Control& control_;
  Context& context_;
  lift::Writer& out_;
  const Value& condition_;
  std::array<Arm, 2> arms_;
  std::array<std::vector<lift::Held>, 2> stores_;
  std::vector<Memlet> taken_;
};

}  // namespace

std::vector<llvm::PHINode*> phis_of(Context& context, llvm::BasicBlock* block) {
  std::vector<llvm::PHINode*> phis;
  for (llvm::PHINode& phi : block->phis())
    if (!context.census.steady(&phi) && context.census.plain(&phi) == &phi) phis.push_back(&phi);
  return phis;
}

bool has_indices(Context& context, llvm::PHINode* phi) {
  return phi->getType()->isPointerTy() ||
         (context.census.is_inside(phi) && context.census.is_subscript(phi));
}

Carried carried(Context& context, llvm::Value* value, llvm::PHINode* phi) {
  if (!context.census.is_inside(phi) && !context.census.is_inside(value)) return {};
  if (!phi->getType()->isPointerTy())
    return {
        {has_indices(context, phi) ? ir::index(exact(context, value)) : value_of(context, value)}};
  const Address address = address_of(context, value);
  Carried pointer{{}, address.base};
  for (const Expr& offset : address.offsets) pointer.parts.push_back(ir::index(offset));
  return pointer;
}

Arrival arrival_by(Context& context, Edge edge) {
  Arrival arrival;
  for (llvm::PHINode* phi : phis_of(context, edge.to))
    arrival.push_back(carried(context, phi->getIncomingValueForBlock(edge.from), phi));
  return arrival;
}

Address address_in(const Carried& pointer) {
  Address address{*pointer.base, {}};
  for (const Value& part : pointer.parts) address.offsets.push_back(*ir::as_expr(part));
  return address;
}

void read_back(Context& context, Carried& given) {
  for (Value& part : given.parts) {
    if (!part->reads_memory) continue;
    const auto* conversion = part.as<ir::Tasklet>();
    const Value source = conversion ? conversion->operands[0] : part;
    part = context.out.read(source.as<ir::Load>()->source, part.dtype());
  }
}

void bind(Context& context, llvm::PHINode* phi, const Carried& given) {
  lift::Binding& binding = context.out.binding(phi);
  if (given.base) {
    binding.address = address_in(given);
    return;
  }
  binding.value = ir::cast(given.parts[0], dtype_of(phi));
  if (has_indices(context, phi))
    binding.congruent = binding.as_signed = ir::as_expr(given.parts[0]);
}

std::optional<Memlet> home_of_kin(Control& control, llvm::PHINode* phi,
                                  const std::vector<Memlet>& taken) {
  for (auto loop = control.loops.rbegin(); loop != control.loops.rend(); ++loop) {
    for (const auto& [other, home] : loop->homes) {
      if (other->getType() == phi->getType() && std::ranges::count(taken, home) == 0 &&
          has_indices(control.context, other) == has_indices(control.context, phi) &&
          control.context.census.are_kin(phi, other))
        return home;
    }
  }
  return std::nullopt;
}

Arrival merge(Control& control, const Value& condition, Arm first, Arm second,
              llvm::BasicBlock* join) {
  return Merger(control, condition, std::move(first), std::move(second)).run(join);
}

}  // namespace levada::plugin
