#include "lift/groups.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "ir/walk.hpp"
#include "lift/polynomials.hpp"

namespace levada::lift {
namespace {

using namespace ir;

const Expr& offset_of(const Access* access) { return access->memlet.subscripts.back(); }
DType dtype_of(const Access* access) { return access->memlet.container.dtype; }

/// Keeps the order in which the keys first appear.
std::vector<Group> split_by(const Group& group, const auto& key_of) {
  std::vector<Group> parts;
  for (const Access* access : group) {
    const auto same = std::ranges::find_if(
        parts, [&](const Group& part) { return key_of(part.front()) == key_of(access); });
    (same == parts.end() ? parts.emplace_back() : *same).push_back(access);
  }
  return parts;
}

/// The fields of a record each make an array, unless all have one type.
std::vector<Group> split_by_field(const Group& group, const Base& base) {
  std::int64_t record = 0;
  for (const Access* access : group) record = std::gcd(record, step_of(offset_of(access)));
  const bool is_local = base.kind == Base::Kind::Local;
  if (split_by(group, dtype_of).size() == 1 && (record != 0 || is_local)) return {group};

  const auto start_of = [&](const Access* access) {
    const std::int64_t offset = offset_of(access).constant_term();
    return record == 0 ? offset : *sym::mod(offset, record).as_constant();
  };
  const std::vector<Group> fields = split_by(
      group, [&](const Access* access) { return std::pair(dtype_of(access), start_of(access)); });
  if (std::ranges::none_of(group, &Access::writes)) return fields;
  for (const Group& first : fields) {
    for (const Group& second : fields) {
      const std::int64_t start = start_of(first.front());
      const std::int64_t end = start + size_in_bytes(dtype_of(first.front()));
      const std::int64_t other = start_of(second.front());
      if ((&first != &second && start <= other && other < end) || (record != 0 && end > record))
        throw Unliftable(
            fmt::format("it takes the same bytes of {} as different types", base.mention()));
    }
  }
  return is_local ? split_by(group, dtype_of) : fields;
}

/// Parts of one buffer at a distance that nothing else speaks of, such as `a[i]` and `a[i + gap]`,
/// cannot be proved apart. So they are left to the guard.
std::vector<Group> split_by_distance(const Group& group, std::set<Symbol> related,
                                     const Bets& bets) {
  const auto strides_of = [&](const Access* access) {
    return multipliers(offset_of(access), [&](Expr e) { return bets.is_invariant(e); });
  };
  std::size_t rank = 0;
  for (const Access* access : group) {
    rank = std::max(rank, strides_of(access).size());
    for (const Expr& stride : strides_of(access))
      related.insert(stride.symbols().begin(), stride.symbols().end());
  }
  const auto is_related = [&](Symbol symbol) { return related.contains(symbol); };
  const std::vector<Group> parts = split_by(group, [&](const Access* access) {
    Expr distance;
    for (const sym::Term& term : offset_of(access).terms()) {
      const Expr part = to_expr(term);
      if (bets.is_invariant(part) && !std::ranges::all_of(part.symbols(), is_related))
        distance = distance + part;
    }
    return distance;
  });
  // A single row or element is likelier to lie within the rest.
  const auto is_whole = [&](const Group& part) {
    return std::ranges::any_of(part, [&](const Access* a) { return strides_of(a).size() == rank; });
  };
  return std::ranges::all_of(parts, is_whole) ? parts : std::vector<Group>{group};
}

}  // namespace

const Rotation* rotation_of(BaseId base, const Sketch& sketch) {
  const auto found = std::ranges::find_if(sketch.rotations, [&](const Rotation& rotation) {
    return std::ranges::count(rotation.turns, base) != 0;
  });
  return found == sketch.rotations.end() ? nullptr : &*found;
}

std::vector<Group> groups_of(const std::vector<Access>& accesses, const NodePtr& body,
                             const Sketch& sketch) {
  std::set<Symbol> in_bounds;
  for_each_node(body, [&](const NodePtr& node) {
    if (node->as_loop()) for_each_symbol(*node, [&](Symbol symbol) { in_bounds.insert(symbol); });
  });
  Group all;
  for (const Access& access : accesses) all.push_back(&access);
  const auto owner_of = [&](const Access* access) {
    const BaseId base = sketch.memory.at(access->memlet.container);
    const Rotation* rotation = rotation_of(base, sketch);
    return rotation ? rotation->turns.front() : base;
  };

  std::vector<Group> groups;
  for (const Group& of_base : split_by(all, owner_of)) {
    const Base& base = sketch.bases[owner_of(of_base.front())];
    for (const Group& field : split_by_field(of_base, base)) {
      const std::vector<Group> parts = base.kind == Base::Kind::Fixed
                                           ? split_by_distance(field, in_bounds, sketch.bets)
                                           : std::vector<Group>{field};
      groups.insert(groups.end(), parts.begin(), parts.end());
    }
  }
  return groups;
}

}  // namespace levada::lift
