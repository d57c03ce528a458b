#include "transform/promotion.hpp"

#include <algorithm>

#include "analysis/dependence.hpp"
#include "ir/walk.hpp"
#include "transform/backing.hpp"
#include "transform/editing.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// An element that no iteration writes may belong to another thread. The flag is as wide as an
/// index, since a narrow one would widen the vector loop.
void write_back_only_if_set(Promotion& promotion, Container variable, Names& names) {
  const NodeMaker make(names, *promotion.after);
  const Memlet flag{names.container(DType::Int64), {}};
  const std::function<NodePtr(const NodePtr&)> mark = [&](const NodePtr& original) {
    const NodePtr node = ir::map_children(original, mark);
    if (!node->as<Sequence>()) return node;
    std::vector<NodePtr> nodes;
    for (const NodePtr& child : nodes_of(node)) {
      nodes.push_back(child);
      if (child->as<Store>() && child->as<Store>()->target.container == variable)
        nodes.push_back(make.block(Store{flag, index(1), Op::Or}));
    }
    return with_nodes(node, std::move(nodes));
  };
  promotion.loop = mark(promotion.loop);
  promotion.before.push_back(make.block(Allocate{flag.container, {}, Placement::Register}));
  promotion.before.push_back(make.block(Store{flag, index(0), std::nullopt}));
  promotion.after = make(IfElse{apply(Op::NotEqual, {load(flag), index(0)}),
                                make.sequence({promotion.after}), make.sequence()});
}

}  // namespace

std::optional<Promotion> promote_element(const NodePtr& loop, const sym::Facts& facts,
                                         const analysis::Aliasing& aliasing,
                                         const std::map<Container, Layout>& layouts, Names& names) {
  const NodePtr& body = loop->as_loop()->body;
  const analysis::Effects effects = analysis::effects_of(body);
  if (effects.has_loop || can_end_early(body) || !effects.addressed.empty()) return std::nullopt;
  const analysis::Footprint footprint(loop);
  const analysis::Dependences dependences(aliasing, facts);

  std::vector<NodePtr> candidates = nodes_of(body);
  const std::size_t unconditional = candidates.size();
  for_each_node(body, [&](const NodePtr& node) {
    const auto* store = node->as<Store>();
    if (store && effects.reads.contains(store->target.container) &&
        std::ranges::count(nodes_of(body), node) == 0)
      candidates.push_back(node);
  });
  for (std::size_t place = 0; place < candidates.size(); ++place) {
    const NodePtr& node = candidates[place];
    const auto* store = node->as<Store>();
    if (!store || store->target.subscripts.empty() ||
        effects.defined.contains(store->target.container))
      continue;
    const Memlet& element = store->target;
    const auto varies = [&](Expr subscript) {
      return uses_any(subscript, footprint.inner_symbols);
    };
    if (std::ranges::any_of(element.subscripts, varies)) continue;
    const bool is_sure = place < unconditional;
    if (!is_sure &&
        (element.container.dtype == DType::Reference || !is_inside(element, layouts, facts)))
      continue;
    // A failure would leave the element unwritten, and may be what guards its subscripts.
    if (effects.may_fail &&
        (aliasing.is_visible_to_caller(element.container) || !is_inside(element, layouts, facts))) {
      continue;
    }
    const analysis::Site site{{element.container, &element.subscripts, true}, {}};
    const bool is_alone = std::ranges::all_of(footprint.sites, [&](const analysis::Site& other) {
      const analysis::Access& access = other.access;
      const bool is_same = access.container == element.container && access.subscripts &&
                           *access.subscripts == element.subscripts;
      return is_same || !dependences.may_conflict(footprint, site, footprint, other);
    });
    if (!is_alone) continue;

    const NodeMaker make(names, *node);
    const Memlet variable{names.container(element.container.dtype), {}};
    Promotion promotion{{make.block(Allocate{variable.container, {}, Placement::Register}),
                         make.block(Store{variable, load(element), std::nullopt})},
                        rewrite_tree(loop, {.memlet =
                                                [&](const Memlet& memlet) {
                                                  return memlet == element ? variable : memlet;
                                                }}),
                        make.block(Store{element, load(variable), std::nullopt})};
    if (!is_sure) write_back_only_if_set(promotion, variable.container, names);
    return promotion;
  }
  return std::nullopt;
}

}  // namespace levada::transform
