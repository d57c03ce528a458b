#include "transform/idioms/widening.hpp"

#include <algorithm>
#include <unordered_set>

#include "ir/walk.hpp"

namespace levada::transform::idioms {
namespace {

using namespace ir;

bool has_widened_product(const Value& term) {
  const auto* tasklet = term.as<Tasklet>();
  if (!tasklet || tasklet->op == Op::Multiply) return false;
  return tasklet->op == Op::Cast || std::ranges::any_of(tasklet->operands, has_widened_product);
}

/// The places that hold something computed from a sum, and not yet rounded to float32.
struct Wide {
  std::set<Container> containers;
  std::set<Symbol> symbols = {};

  bool includes(const Value& root) const {
    std::unordered_set<Value> wide;
    for_each_value(root, [&](const Value& value) {
      const auto* tasklet = value.as<Tasklet>();
      const auto is_wide = [&](const Value& operand) { return wide.contains(operand); };
      if ((value.as<Load>() && containers.contains(value.as<Load>()->source.container)) ||
          (value.as<Use>() && symbols.contains(value.as<Use>()->symbol)) ||
          (tasklet && value.dtype() != DType::Float32 &&
           std::ranges::any_of(tasklet->operands, is_wide)))
        wide.insert(value);
    });
    return wide.contains(root);
  }
  std::size_t size() const { return containers.size() + symbols.size(); }
};

}  // namespace

bool shows_unrounded_products(const Sum& sum, const Function& function,
                              const analysis::Aliasing& aliasing) {
  if (!has_widened_product(sum.term)) return false;
  Wide wide{{sum.target().container}};
  bool is_shown = false;
  for (std::size_t known = 0; !is_shown && known != wide.size();) {
    known = wide.size();
    for_each_node(function.body, [&](const NodePtr& node) {
      analysis::for_each_address_taken(
          *node, [&](Container taken) { is_shown |= wide.containers.contains(taken); });
      for_each_operand(*node, [&](const Value& operand) {
        if (!wide.includes(operand)) return;
        const auto* let = node->as<Let>();
        if (const auto* store = node->as<Store>()) {
          wide.containers.insert(store->target.container);
        } else if (let && operand.dtype() == DType::Float64) {
          wide.symbols.insert(let->symbol);
        } else {
          is_shown = true;
        }
      });
    });
  }
  return is_shown || std::ranges::any_of(wide.containers, [&](Container one) {
           return aliasing.is_visible_to_caller(one) || aliasing.origins(one) != std::vector{one};
         });
}

}  // namespace levada::transform::idioms
