#include <algorithm>
#include <map>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "targets/cpu/vector_forms/forms.hpp"
#include "targets/cpu/vector_forms/vector_forms.hpp"

namespace levada::cpu {
namespace {

using namespace ir;

constexpr std::ptrdiff_t kMostDistance = 16;
/// A map that does more for each place is worth its threads and vectors.
constexpr std::size_t kMostWrittenArrays = 2;
constexpr int kSlowCost = 4;

/// A nest that lists where a mask is true: `table[min(row, count), axis] = position[axis]`, for a
/// `row` that is read from `counter` and then raised by one.
struct Listing {
  NodePtr arm;
  Container table;
  Container counter;
  Symbol row;
  Expr slot;
  std::map<std::int64_t, Value> position;
};

std::optional<Listing> as_listing(const NodePtr& node) {
  if (const auto* loop = node->as<For>())
    return nodes_of(loop->body).size() == 1 ? as_listing(nodes_of(loop->body)[0]) : std::nullopt;
  const auto* choice = node->as<IfElse>();
  if (!choice || !nodes_of(choice->otherwise).empty() || nodes_of(choice->then).size() < 3)
    return std::nullopt;
  const std::vector<NodePtr>& nodes = nodes_of(choice->then);
  const auto* row = nodes.front()->as<Let>();
  const auto* first = nodes[1]->as<Store>();
  const auto* step = nodes.back()->as<Store>();
  if (!row || !first || !step || step->combine || !step->target.subscripts.empty() ||
      step->value.dtype() != DType::Int64 || row->value != load(step->target) ||
      step->value != apply(Op::Add, {index(row->symbol), index(1)}) ||
      first->target.subscripts.size() != 2)
    return std::nullopt;
  Listing listing{choice->then, first->target.container,     step->target.container,
                  row->symbol,  first->target.subscripts[0], {}};
  for (std::int64_t axis = 0; axis + 2 < std::ssize(nodes); ++axis) {
    const auto* store = nodes[axis + 1]->as<Store>();
    if (!store || store->combine || !as_expr(store->value) ||
        store->target != Memlet{listing.table, {listing.slot, axis}})
      return std::nullopt;
    listing.position.emplace(axis, store->value);
  }
  return listing;
}

bool is_light(const Map& map) {
  const auto is_slow = [](const Value& value) {
    return value.as<Tasklet>() && info(value.as<Tasklet>()->op).cost > kSlowCost;
  };
  return std::ranges::all_of(
             nodes_of(map.body),
             [](const NodePtr& node) { return node->as<Let>() || node->as<Store>(); }) &&
         analysis::effects_of(map.body).writes.size() <= kMostWrittenArrays &&
         !has_varying(map, is_slow);
}

class Compactor {
 public:
  Compactor(const Function& function, Names& names, const transform::Settings& settings)
      : around_(function, names), settings_(settings) {}

  NodePtr visit(const NodePtr& node) {
    NodePtr result = map_children(node, [&](const NodePtr& child) { return visit(child); });
    if (!result->as<Sequence>()) return result;
    std::vector<NodePtr> nodes = nodes_of(result);
    for (auto at = nodes.begin(); at != nodes.end(); ++at) {
      if (const auto listing = (*at)->as<For>() ? as_listing(*at) : std::nullopt)
        merge(nodes, at, *listing);
    }
    std::erase(nodes, nullptr);
    return with_nodes(result, std::move(nodes));
  }

 private:
  using Place = std::vector<NodePtr>::iterator;

  /// Whether the table and the counter are made, and the counter is zeroed, just before `nest`.
  static bool starts_afresh(const std::vector<NodePtr>& nodes, Place nest, const Listing& listing) {
    if (nest - nodes.begin() < 3 || std::count(nest - 3, nest, nullptr) != 0) return false;
    const auto* table = nest[-3]->as<Allocate>();
    const auto* counter = nest[-2]->as<Allocate>();
    const auto* zero = nest[-1]->as<Store>();
    return table && table->container == listing.table && counter &&
           counter->container == listing.counter && zero && !zero->combine &&
           zero->target.container == listing.counter && zero->value == index(0);
  }

  void merge(std::vector<NodePtr>& nodes, Place nest, const Listing& listing) {
    if (!starts_afresh(nodes, nest, listing)) return;
    const auto is_user = [&](const NodePtr& node) {
      const analysis::Effects effects = analysis::effects_of(node);
      return effects.touches(listing.table) || effects.touches(listing.counter);
    };
    const auto limit = nest + std::min(kMostDistance, nodes.end() - nest);
    const auto user = std::find_if(nest + 1, limit, is_user);
    const auto* map = user == limit ? nullptr : (*user)->as<Map>();
    if (!map || map->begin != 0 || listing.slot != sym::min(listing.row, map->end) ||
        !is_light(*map) || std::any_of(user + 1, nodes.end(), is_user))
      return;
    const transform::NodeMaker make(around_.names, **user);
    const analysis::Effects later = analysis::effects_of(make.sequence({nest + 1, user + 1}));
    for (const Container read : analysis::effects_of(*nest).reads) {
      if (read == listing.table || around_.may_overlap(read, later.writes)) return;
    }
    const NodePtr body =
        with_positions(substitute(map->body, {{map->index, listing.row}}), listing);
    if (is_user(body)) return;

    const std::vector<NodePtr>& arm = nodes_of(listing.arm);
    // Another thread may be changing the mask.
    const NodePtr fitting = make(IfElse{less(listing.row, map->end), body, make.sequence()});
    settings_.remark(**user, "selected elements taken straight from the mask");
    *user =
        with_arm(*nest, listing.arm, with_nodes(listing.arm, {arm.front(), fitting, arm.back()}));
    *nest = nullptr;
  }

  static NodePtr with_positions(const NodePtr& body, const Listing& listing) {
    return rewrite_tree(body, {.value = [&](const Value& value) {
                          for (const auto& [axis, position] : listing.position) {
                            if (value == load({listing.table, {listing.row, axis}}))
                              return position;
                          }
                          return value;
                        }});
  }

  static NodePtr with_arm(const NodePtr& node, const NodePtr& old, const NodePtr& arm) {
    if (node == old) return arm;
    return map_children(node, [&](const NodePtr& child) { return with_arm(child, old, arm); });
  }

  transform::Surroundings around_;
  const transform::Settings& settings_;
};

}  // namespace

NodePtr select_without_positions(const Function& function, Names& names,
                                 const transform::Settings& settings) {
  return Compactor(function, names, settings).visit(function.body);
}

}  // namespace levada::cpu
