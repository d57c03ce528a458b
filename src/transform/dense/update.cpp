#include "transform/dense/update.hpp"

#include <algorithm>
#include <unordered_set>

#include "ir/walk.hpp"

namespace levada::transform::dense {
namespace {

using namespace ir;

/// A dearer update is bound by its arithmetic, and more factors would crowd the registers.
constexpr int kMostCost = 8;
constexpr std::size_t kMostFactors = 3;
constexpr std::size_t kMostRows = 12;

bool loads(const Value& value, const std::function<bool(const Memlet&)>& test) {
  bool is_found = false;
  for_each_value(value, [&](const Value& part) {
    is_found = is_found || (part.as<Load>() && test(part.as<Load>()->source));
  });
  return is_found;
}

/// Finds the largest parts of a value that can be computed ahead.
class FactorFinder {
 public:
  explicit FactorFinder(Update& update) : update_(update) {}

  bool visit(const Value& value) {
    if (!seen_.insert(value).second || value == load(update_.target())) return true;
    const bool by_column = uses(value, update_.column);
    if (!by_column || !uses(value, update_.row)) {
      const bool is_fixed =
          !by_column && !uses(value, update_.row) && !uses(value, update_.depth) &&
          !loads(value, [](const Memlet& element) { return !element.subscripts.empty(); });
      if (is_fixed) return true;
      std::vector<Value>& side = by_column ? update_.right : update_.left;
      side.push_back(value);
      return side.size() <= kMostFactors && value.dtype() != DType::Float16 &&
             !is_complex(value.dtype());
    }
    const auto* tasklet = value.as<Tasklet>();
    if (!tasklet || is_complex(value.dtype())) return false;
    ++update_.operations;
    cost_ += info(tasklet->op).cost;
    return cost_ <= kMostCost &&
           std::ranges::all_of(tasklet->operands, [&](const Value& each) { return visit(each); });
  }

 private:
  Update& update_;
  std::unordered_set<Value> seen_;
  int cost_ = 0;
};

/// `scale` times a product or a sum of two, with one factor of each scaled, as can be done ahead.
std::optional<Value> with_scale_inside(const Value& term, const Value& scale) {
  if (scale->reads_memory) return std::nullopt;
  if (const Tasklet* sum = as_tasklet(term, Op::Add)) {
    const auto first = with_scale_inside(sum->operands[0], scale);
    const auto second = with_scale_inside(sum->operands[1], scale);
    return first && second ? std::optional(apply(Op::Add, {*first, *second})) : std::nullopt;
  }
  const Tasklet* product = as_tasklet(term, Op::Multiply);
  if (!product || !product->operands[0]->reads_memory || !product->operands[1]->reads_memory)
    return std::nullopt;
  return apply(Op::Multiply,
               {apply(Op::Multiply, {product->operands[0], scale}), product->operands[1]});
}

/// `total` plus `term`, or minus it, with each product fused into its addition.
Value fused_sum(const Value& total, const Value& term, bool subtracts) {
  const auto* tasklet = term.as<Tasklet>();
  const auto operand = [&](int place) { return tasklet->operands[place]; };
  switch (tasklet ? tasklet->op : Op::Cast) {
    case Op::Negate:
      return fused_sum(total, operand(0), !subtracts);
    case Op::Multiply:
      if (const auto spread = with_scale_inside(operand(0), operand(1)))
        return fused_sum(total, *spread, subtracts);
      if (const auto spread = with_scale_inside(operand(1), operand(0)))
        return fused_sum(total, *spread, subtracts);
      return apply(Op::MultiplyAdd,
                   {subtracts ? apply(Op::Negate, {operand(0)}) : operand(0), operand(1), total});
    case Op::Add:
      if (as_tasklet(operand(0), Op::Multiply) && as_tasklet(operand(1), Op::Multiply))
        return fused_sum(fused_sum(total, operand(0), subtracts), operand(1), subtracts);
      break;
    default:
      break;
  }
  return apply(subtracts ? Op::Subtract : Op::Add, {total, term});
}

/// The shadows of such a domain are exact, so a kernel touches just what the loops do.
bool has_simple_domain(const Update& update, const sym::Facts& facts) {
  const std::vector<Symbol> indices = update.indices();
  const auto is_simple = [&](Expr row) {
    return std::ranges::all_of(indices,
                               [&](Symbol each) { return unit_slope(row, each).has_value(); }) &&
           !std::ranges::all_of(indices, [&](Symbol each) { return row.uses(each); });
  };
  const auto is_bounded = [&](Symbol each) {
    return update.domain.hull(each, indices, facts).has_value();
  };
  return update.domain.rows().size() <= kMostRows &&
         std::ranges::all_of(update.domain.rows(), is_simple) &&
         std::ranges::all_of(indices, is_bounded);
}

bool can_read_ahead(const Update& update, const Statement& statement, const sym::Facts& facts,
                    Names& names) {
  const auto is_factor = [&](const ArrayAccess& access) {
    return access.element != update.target();
  };
  const auto is_on_left = [&](const ArrayAccess& access) {
    return std::ranges::any_of(update.left, [&](const Value& factor) {
      return loads(factor, [&](const Memlet& read) { return read == access.element; });
    });
  };
  const auto may_occur = [&](const Question& question) {
    return may_precede(statement, statement, facts, names, question);
  };
  const auto overwrites = [&](const ArrayAccess& first, const ArrayAccess&) {
    return is_factor(first);
  };
  const auto is_overwritten_at_lower = [&](Symbol index) {
    return may_occur(
        {overwrites, [&](const sym::Substitution& later) { return index - later.at(index) - 1; }});
  };
  return !may_occur({[&](const ArrayAccess& first, const ArrayAccess& second) {
    return is_factor(second) || is_on_left(first);
  }}) && !is_overwritten_at_lower(update.depth) &&
         !is_overwritten_at_lower(update.column);
}

Update renamed(const Update& update, const std::vector<Symbol>& indices) {
  const sym::Substitution others{
      {update.row, indices[0]}, {update.column, indices[1]}, {update.depth, indices[2]}};
  Update result{
      substitute(update.store, others), indices[0], indices[1], indices[2], {}, update.condition};
  result.domain = update.domain.substituted(others);
  for (const Value& factor : update.left) result.left.push_back(substitute(factor, others));
  for (const Value& factor : update.right) result.right.push_back(substitute(factor, others));
  result.operations = update.operations;
  return result;
}

}  // namespace

bool fills_vectors(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Float64 ||
         (is_integer(dtype) && size_in_bytes(dtype) >= 4);
}

Value updated_value(const Store& store, bool reorder) {
  const Value old = load(store.target);
  const Value value = store.combine ? apply(*store.combine, {old, store.value}) : store.value;
  const auto* sum = reorder && is_float(old.dtype()) ? value.as<Tasklet>() : nullptr;
  if (!sum || (sum->op != Op::Add && sum->op != Op::Subtract)) return value;
  if (sum->operands[0] == old) return fused_sum(old, sum->operands[1], sum->op == Op::Subtract);
  return sum->op == Op::Add && sum->operands[1] == old ? fused_sum(old, sum->operands[0], false)
                                                       : value;
}

std::optional<Symbol> depth_of(const Statement& statement) {
  const auto* store = statement.node->as<Store>();
  if (!store || (!store->combine &&
                 !loads(store->value, [&](const Memlet& read) { return read == store->target; })))
    return std::nullopt;
  std::optional<Symbol> depth;
  for (const Symbol index : statement.indices) {
    const auto has_index = [&](Expr subscript) { return subscript.uses(index); };
    const auto identifies = [&](Expr subscript) {
      return slope_of(subscript, index).value_or(0) != 0 &&
             std::ranges::count_if(statement.indices,
                                   [&](Symbol each) { return subscript.uses(each); }) == 1;
    };
    if (std::ranges::any_of(store->target.subscripts, identifies)) continue;
    if (depth || std::ranges::any_of(store->target.subscripts, has_index)) return std::nullopt;
    depth = index;
  }
  return depth;
}

std::optional<Update> as_update(const Statement& statement, const Layouts& layouts,
                                const sym::Facts& facts, Names& names, bool reorder) {
  const auto depth = statement.indices.size() == 3 ? depth_of(statement) : std::nullopt;
  const auto condition = depth ? statement.condition(facts) : std::nullopt;
  if (!condition) return std::nullopt;
  const Store& store = *statement.node->as<Store>();
  const auto is_known = [&](const ArrayAccess& access) {
    return access.element.subscripts.empty() || layouts.contains(access.element.container);
  };
  if (!fills_vectors(store.value.dtype()) || !std::ranges::all_of(statement.accesses(), is_known))
    return std::nullopt;

  std::vector<Symbol> sides = statement.indices;
  std::erase(sides, *depth);
  const Loop across{sides[0], 0, 0, with_kind(*statement.node, Sequence{})};
  if (Motion(across, layouts).pace(store.target) == Pace::Unit) std::swap(sides[0], sides[1]);
  const Value value = updated_value(store, reorder);
  Update update{with_kind(*statement.node, Block{Store{store.target, value, std::nullopt}}),
                sides[0],
                sides[1],
                *depth,
                statement.domain.pruned(facts),
                *condition};
  if (!has_simple_domain(update, facts) || !FactorFinder(update).visit(value) ||
      update.left.empty() || update.right.empty() ||
      !can_read_ahead(update, statement, facts, names))
    return std::nullopt;
  return update;
}

std::optional<Update> joined(const Update& first, const Update& second, const sym::Facts& facts) {
  const Update other = renamed(second, first.indices());
  if (other.target() != first.target() || other.condition != first.condition ||
      other.store->as<Store>()->value != first.store->as<Store>()->value)
    return std::nullopt;
  std::vector<Expr> rows;
  for (const Domain* domain : {&first.domain, &other.domain}) {
    std::ranges::copy(domain->rows(), std::back_inserter(rows));
    for (const Symbol index : first.indices())
      std::ranges::copy(domain->projected(index).rows(), std::back_inserter(rows));
  }
  Domain both;
  for (const Expr& row : rows) {
    if (first.domain.implies(row, facts) && other.domain.implies(row, facts)) both = both.with(row);
  }
  // What `both` has beyond the first must be in the second.
  for (const Expr& broken : first.domain.rows()) {
    const Domain beyond = both.with(-1 - broken);
    if (!std::ranges::all_of(other.domain.rows(),
                             [&](Expr row) { return beyond.implies(row, facts); }))
      return std::nullopt;
  }
  Update result = first;
  result.domain = both.pruned(facts);
  return has_simple_domain(result, facts) ? std::optional(result) : std::nullopt;
}

}  // namespace levada::transform::dense
