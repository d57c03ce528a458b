#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/storage/storage.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// Each costs a walk over the rest of its sequence.
constexpr int kMaxReshapes = 64;

/// Axes of an array and of its reshape that hold the same elements. One side has just one axis.
struct Group {
  std::vector<std::size_t> old_axes;
  std::vector<std::size_t> new_axes;
};

/// The axes whose extent is not one, if the layout is dense and in C order.
std::optional<std::vector<std::size_t>> real_axes(const Layout& layout, const Facts& facts) {
  const std::vector<Expr> dense = dense_layout(layout.shape).strides;
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < dense.size(); ++axis) {
    if (layout.shape[axis] == Expr(1)) continue;
    if (!facts.proves_equal(layout.strides[axis], dense[axis])) return std::nullopt;
    axes.push_back(axis);
  }
  return axes;
}

/// Takes from the end of `axes` those whose extents multiply to `extent`, or with `may_round` to
/// the whole blocks in it.
std::vector<std::size_t> take_factors(Expr extent, std::vector<std::size_t>& axes,
                                      const Layout& layout, const Facts& facts, bool may_round) {
  const Expr block = layout.shape[axes.back()];
  const Expr rounded = may_round ? block * sym::floor_div(extent, block) : extent;
  Expr product = 1;
  for (auto first = axes.end(); first != axes.begin();) {
    product = product * layout.shape[*--first];
    if (product != rounded && !facts.proves_equal(product, extent)) continue;
    std::vector<std::size_t> taken(first, axes.end());
    axes.erase(first, axes.end());
    return taken;
  }
  return {};
}

std::optional<std::vector<Group>> match_axes(const Layout& old, const Layout& reshaped,
                                             const Facts& facts) {
  auto old_axes = real_axes(old, facts);
  auto new_axes = real_axes(reshaped, facts);
  if (!old_axes || !new_axes) return std::nullopt;
  // If no axis grows and no element is lost, then no axis shrinks either.
  const bool is_same_size =
      facts.proves_equal(sym::product(old.shape), sym::product(reshaped.shape));
  std::vector<Group> groups;
  while (!old_axes->empty() && !new_axes->empty()) {
    Group group{{old_axes->back()}, {new_axes->back()}};
    if (auto parts =
            take_factors(old.shape[old_axes->back()], *new_axes, reshaped, facts, is_same_size);
        !parts.empty()) {
      group.new_axes = std::move(parts);
      old_axes->pop_back();
    } else {
      group.old_axes = take_factors(reshaped.shape[new_axes->back()], *old_axes, old, facts, false);
      if (group.old_axes.empty()) return std::nullopt;
      new_axes->pop_back();
    }
    groups.push_back(std::move(group));
  }
  return old_axes->empty() && new_axes->empty() ? std::optional(groups) : std::nullopt;
}

/// Rewrites the accesses to one reshape. A loop over a merged axis becomes a nest over its parts.
class Unshaper {
 public:
  Unshaper(const Alias& alias, const Layout& old, std::vector<Group> groups, const Facts& facts,
           Names& names)
      : alias_(alias), old_(old), groups_(std::move(groups)), facts_(facts), names_(names) {}

  /// Nothing if some access would need a division.
  std::optional<std::vector<NodePtr>> run(std::span<const NodePtr> nodes) {
    std::vector<NodePtr> result;
    const Rewriter rewriter{.memlet = [&](const Memlet& memlet) { return in_old_shape(memlet); }};
    for (const NodePtr& node : nodes) {
      const bool is_user = analysis::effects_of(node).touches(alias_.container);
      result.push_back(is_user ? rewrite_tree(with_nests(node), rewriter) : node);
    }
    return has_failed_ ? std::nullopt : std::optional(result);
  }

 private:
  const Group* merged_group_along(const Loop& loop) const {
    const Group* found = nullptr;
    for_each_node(loop.body, [&](const NodePtr& node) {
      analysis::for_each_access(*node, [&](const analysis::Access& access) {
        if (access.container != alias_.container) return;
        for (const Group& group : groups_) {
          const std::size_t axis = group.new_axes.front();
          if (group.old_axes.size() > 1 && (*access.subscripts)[axis] == Expr(loop.index) &&
              loop.begin == Expr(0) && facts_.proves_equal(loop.end, alias_.layout.shape[axis]))
            found = &group;
        }
      });
    });
    return found;
  }

  NodePtr with_nests(const NodePtr& original) {
    NodePtr node = ir::map_children(original, [&](const NodePtr& one) { return with_nests(one); });

    const Group* group = is_parallel(*node) ? merged_group_along(*node->as_loop()) : nullptr;
    if (!group || can_end_early(node->as_loop()->body)) return node;
    std::vector<Expr> indices;
    Expr flat = 0;
    for (const std::size_t axis : group->old_axes)
      flat = flat * old_.shape[axis] + indices.emplace_back(names_.symbol());
    parts_.emplace(flat, std::pair(group, indices));
    const NodeMaker make(names_, *node);
    NodePtr body = substitute(node->as_loop()->body, {{node->as_loop()->index, flat}});
    for (std::size_t n = indices.size();; body = make.sequence({make(node->kind)})) {
      --n;
      node = with_loop(node, {*indices[n].as_symbol(), 0, old_.shape[group->old_axes[n]], body});
      if (n == 0) return node;
    }
  }

  Memlet in_old_shape(const Memlet& memlet) {
    if (memlet.container != alias_.container) return memlet;
    Memlet result = alias_.source;
    for (const Group& group : groups_) {
      Expr flat = 0;
      for (const std::size_t axis : group.new_axes)
        flat = flat * alias_.layout.shape[axis] + memlet.subscripts[axis];
      const auto split = parts_.find(flat);
      if (group.old_axes.size() == 1) {
        result.subscripts[group.old_axes.front()] = flat;
      } else if (split == parts_.end() || split->second.first != &group) {
        has_failed_ = true;
      } else {
        for (std::size_t n = 0; n < group.old_axes.size(); ++n)
          result.subscripts[group.old_axes[n]] = split->second.second[n];
      }
    }
    return result;
  }

  const Alias& alias_;
  const Layout& old_;
  std::vector<Group> groups_;
  const Facts& facts_;
  Names& names_;
  /// The indices that make up the subscript on a merged axis.
  std::unordered_map<Expr, std::pair<const Group*, std::vector<Expr>>> parts_;
  bool has_failed_ = false;
};

class ReshapeRemover {
 public:
  ReshapeRemover(const Function& function, Names& names, const Settings& settings)
      : layouts_(layouts_of(function)), names_(names), settings_(settings) {
    for_each_node(function.body, [&](const NodePtr& node) {
      if (const auto* allocate = node->as<Allocate>()) temporaries_.insert(allocate->container);
      analysis::for_each_address_taken(*node, [&](Container taken) {
        addressed_.insert(taken);
        if (!node->as<Alias>()) temporaries_.erase(taken);
      });
    });
  }

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as<Alias>(); })) return node;
    return map_children(
        node->as<Sequence>() ? without_reshapes(node, facts) : node, facts,
        [&](const NodePtr& child, const Facts& inside) { return visit(child, inside); });
  }

 private:
  bool is_candidate(const Alias& alias) const {
    const Container old = alias.source.container;
    return temporaries_.contains(old) && layouts_.contains(old) &&
           !addressed_.contains(alias.container) && old.dtype == alias.container.dtype &&
           std::ranges::all_of(alias.source.subscripts, [](Expr one) { return one == Expr(0); });
  }

  NodePtr without_reshapes(const NodePtr& sequence, Facts facts) {
    std::vector<NodePtr> nodes = nodes_of(sequence);
    for (auto place = nodes.begin(); place != nodes.end(); ++place) {
      learn_from(facts, **place);
      const auto* alias = (*place)->as<Alias>();
      if (!alias || !is_candidate(*alias) || ++tried_ > kMaxReshapes) continue;
      if (const auto rest = unshaped(*alias, {place + 1, nodes.end()}, facts)) {
        settings_.remark(**place, "reshaped array read by its old subscripts");
        std::ranges::copy(*rest, place + 1);
        place->reset();
      }
    }
    std::erase(nodes, nullptr);
    return with_nodes(sequence, std::move(nodes));
  }

  std::optional<std::vector<NodePtr>> unshaped(const Alias& alias, std::span<const NodePtr> rest,
                                               const Facts& facts) try {
    const Layout& old = layouts_.at(alias.source.container);
    const auto groups = match_axes(old, alias.layout, facts);
    return groups ? Unshaper(alias, old, *groups, facts, names_).run(rest) : std::nullopt;
  } catch (const sym::Overflow&) {
    return std::nullopt;
  }

  std::map<Container, Layout> layouts_;
  std::set<Container> temporaries_;  ///< Those that no library or reference needs in memory.
  std::set<Container> addressed_;
  Names& names_;
  const Settings& settings_;
  int tried_ = 0;
};

}  // namespace

NodePtr see_through_reshapes(const Function& function, Names& names, const Settings& settings) {
  return ReshapeRemover(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
