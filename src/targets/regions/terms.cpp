#include "targets/regions/terms.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "ir/walk.hpp"

namespace levada::regions {
namespace {

using namespace ir;

/// A division, a root or a math function is one, whatever it costs. Signs and comparisons are none.
int flops_of(Op op, DType dtype) {
  const bool is_pair = is_complex(dtype);
  switch (op) {
    case Op::Add:
    case Op::Subtract:
      return is_pair ? 2 : 1;
    case Op::Multiply:
      return is_pair ? 6 : 1;
    case Op::MultiplyAdd:
      return is_pair ? 8 : 2;
    case Op::Divide:
      return is_pair ? 11 : 1;
    case Op::Abs:
      return is_pair ? 4 : 0;
    case Op::Power:
    case Op::FloorDivide:
    case Op::Remainder:
    case Op::Fmod:
    case Op::Minimum:
    case Op::Maximum:
      return 1;
    default:
      return op >= Op::Sqrt && op != Op::CopySign;
  }
}

/// Whether it makes an integer of integers, as the optimizer's choice of a block's length does.
bool is_about_sizes(const Value& root) {
  bool has_data = root->reads_memory || is_float(real_part(root.dtype()));
  for_each_value(root, [&](const Value& value) { has_data |= value.as<Use>() != nullptr; });
  return !has_data;
}

bool are_alike(const Term& one, const Term& other) {
  if (one.is_total != other.is_total || one.certainty != other.certainty ||
      one.touch.has_value() != other.touch.has_value())
    return false;
  if (!one.touch) return one.is_single == other.is_single;
  return one.touch->container == other.touch->container &&
         one.touch->writes == other.touch->writes && one.touch->place == other.touch->place;
}

Term* find_alike(Terms& terms, const Term& wanted) {
  const auto found =
      std::ranges::find_if(terms, [&](const Term& term) { return are_alike(term, wanted); });
  return found == terms.end() ? nullptr : &*found;
}

/// A constant amount is that of code that always runs, and so holds what some branch touches too.
Expr union_of(Expr one, Expr other) {
  if (one.as_constant().has_value() == other.as_constant().has_value()) return sym::max(one, other);
  return one.as_constant() ? one : other;
}

}  // namespace

Terms flops_of(const Node& node) {
  std::array<std::int64_t, 2> counts{};
  const auto count = [&](Op op, DType dtype) {
    if (is_float(real_part(dtype)))
      counts.at(real_part(dtype) != DType::Float64) += flops_of(op, dtype);
  };
  std::unordered_set<Value> seen;
  const auto visit = [&](const Value& root) {
    if (is_about_sizes(root)) return;
    for_each_value(root, [&](const Value& value) {
      if (const auto* tasklet = value.as<Tasklet>(); tasklet && seen.insert(value).second)
        count(tasklet->op, tasklet->operands.front().dtype());
    });
  };
  if (const auto* check = node.as<Check>()) {
    visit(check->condition);
  } else if (!node.as_loop() && !node.as<Choose>()) {  // whose graphs are estimates
    for_each_operand(node, visit);
  }
  if (const auto* store = node.as<Store>(); store && store->combine)
    count(*store->combine, store->value.dtype());
  Terms terms;
  for (const bool is_single : {false, true}) {
    if (counts.at(is_single) > 0) terms.push_back({{}, is_single, counts.at(is_single)});
  }
  return terms;
}

void append(Terms& terms, const Terms& later) {
  for (const Term& term : later) {
    if (term.touch && !term.touch->writes) {
      Term written = term;
      written.touch->writes = true;
      const Term* earlier = find_alike(terms, written);
      if (earlier && earlier->amount == term.amount) continue;
    }
    if (Term* known = find_alike(terms, term)) {
      known->amount =
          term.touch ? union_of(known->amount, term.amount) : known->amount + term.amount;
    } else {
      terms.push_back(term);
    }
  }
}

void add_alternative(Terms& terms, const Terms& others) {
  for (const Term& term : others) {
    if (Term* known = find_alike(terms, term)) {
      known->amount = known->amount + term.amount;
    } else {
      terms.push_back(term);
    }
  }
}

std::vector<Stream> streams_of(const Terms& terms,
                               const std::function<std::int64_t(Expr)>& step_of) {
  std::vector<Stream> streams;
  for (Term term : terms) {
    std::int64_t steps = 0;
    for (std::size_t axis = 0; term.touch && axis < term.touch->place.size(); ++axis) {
      Expr& subscript = term.touch->place[axis];
      const std::int64_t step = step_of(subscript);
      if (step == 0) continue;
      steps = sym::floor_div(subscript.constant_term(), step).constant_term();
      subscript = subscript - Expr(steps) * step;
      break;
    }
    const auto found =
        std::ranges::find_if(streams, [&](const Stream& one) { return are_alike(one.term, term); });
    if (found == streams.end()) {
      streams.push_back({term, 1, steps, steps});
      continue;
    }
    found->term.amount = union_of(found->term.amount, term.amount);
    ++found->members;
    found->first_step = std::min(found->first_step, steps);
    found->last_step = std::max(found->last_step, steps);
  }
  return streams;
}

}  // namespace levada::regions
