#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/aliasing.hpp"
#include "ir/program.hpp"
#include "symbolic/facts.hpp"

namespace levada::transform {

/// `body` with each update of `variable`, a register or an array, written as a store that combines.
/// Nothing if the body uses the variable in any other way, or with more than one combiner.
struct Accumulation {
  ir::NodePtr body;
  ir::Op combiner;
};
std::optional<Accumulation> as_accumulation(const ir::NodePtr& body, ir::Container variable);

/// `node`, which if it is a `Reduce` loses the accumulators that its body no longer updates.
ir::NodePtr without_idle_accumulators(const ir::NodePtr& node);

/// Whether `expr` comes out right wherever `facts` hold, provided that its value has 64 bits. Away
/// from the guard that it was written under, an operand of a `min` or a quotient may have wrapped.
bool has_exact_operands(ir::Expr expr, const sym::Facts& facts);

/// Whether `facts` prove that `element` lies within its container.
bool is_inside(const ir::Memlet& element, const std::map<ir::Container, ir::Layout>& layouts,
               const sym::Facts& facts);

/// A loop that keeps an array element in a register, with the code that goes around it.
struct Promotion {
  std::vector<ir::NodePtr> before;
  ir::NodePtr loop;
  ir::NodePtr after;
};
/// Finds an element that an innermost loop writes again and again, and nothing else in the loop
/// touches under another name. The result may run only if the loop has an iteration.
std::optional<Promotion> promote_element(const ir::NodePtr& loop, const sym::Facts& facts,
                                         const analysis::Aliasing& aliasing,
                                         const std::map<ir::Container, ir::Layout>& layouts,
                                         ir::Names& names);

}  // namespace levada::transform
