#include "transform/motion.hpp"

#include <algorithm>

#include "ir/walk.hpp"

namespace levada::transform {
namespace {

using namespace ir;

bool rounds_freely(const Value& value) {
  const auto* tasklet = value.as<Tasklet>();
  if (!tasklet || is_whole(value.dtype())) return false;
  const Op op = tasklet->op;
  return (op >= Op::Exp && op <= Op::LogGamma) || op == Op::Power || op == Op::Atan2 ||
         op == Op::Hypot;
}

}  // namespace

bool may_overlap(const std::set<Container>& first, const std::set<Container>& second,
                 const analysis::Aliasing& aliasing) {
  return std::ranges::any_of(first, [&](Container one) {
    return std::ranges::any_of(second,
                               [&](Container other) { return aliasing.may_overlap(one, other); });
  });
}

bool can_wait_for(const analysis::Effects& delayed, const analysis::Effects& passed,
                  const analysis::Aliasing& aliasing) {
  const auto is_visible = [&](Container written) { return aliasing.is_visible_to_caller(written); };
  if (passed.may_jump_out || (passed.may_fail && std::ranges::any_of(delayed.writes, is_visible)))
    return false;
  return !may_overlap(delayed.writes, passed.reads, aliasing) &&
         !may_overlap(delayed.writes, passed.writes, aliasing) &&
         !may_overlap(delayed.reads, passed.writes, aliasing);
}

bool is_reproducible(const NodePtr& node) {
  return !any_node(node, [](const Node& inner) {
    bool varies = inner.as<Product>() || inner.as<SparseProduct>();
    for_each_value(inner, [&](const Value& part) { varies |= rounds_freely(part); });
    return varies;
  });
}

bool has_other_name(Container array, const analysis::Effects& effects,
                    const analysis::Aliasing& aliasing) {
  const auto overlaps = [&](Container other) {
    return other != array && aliasing.may_overlap(array, other);
  };
  return std::ranges::any_of(effects.reads, overlaps) ||
         std::ranges::any_of(effects.writes, overlaps) ||
         std::ranges::any_of(effects.addressed, overlaps);
}

bool may_change(const NodePtr& writer, const NodePtr& reader,
                const analysis::Dependences& dependences) {
  const analysis::Footprint first(writer);
  const analysis::Footprint second(reader);
  return std::ranges::any_of(first.sites, [&](const analysis::Site& write) {
    return write.access.writes &&
           std::ranges::any_of(second.sites, [&](const analysis::Site& read) {
             return !read.access.writes && dependences.may_conflict(first, write, second, read);
           });
  });
}

}  // namespace levada::transform
