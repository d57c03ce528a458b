#include <algorithm>

#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/boxes.hpp"
#include "transform/copies.hpp"
#include "transform/editing.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Effects;

/// The most nodes that are looked past in search of the second write.
constexpr std::size_t kMaxDistance = 64;

class Trimmer {
 public:
  Trimmer(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node, const sym::Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as<Map>(); })) return node;
    const NodePtr result = map_children(node, facts, [&](const NodePtr& child, const auto& inside) {
      return visit(child, inside);
    });
    return result->as<Sequence>() ? trimmed(result, facts) : result;
  }

 private:
  NodePtr trimmed(const NodePtr& sequence, sym::Facts facts) {
    const std::vector<NodePtr>& nodes = nodes_of(sequence);
    if (std::ranges::count_if(nodes, [](const NodePtr& node) { return node->as<Map>(); }) < 2)
      return sequence;
    std::vector<Effects> effects;
    std::ranges::transform(nodes, std::back_inserter(effects), analysis::effects_of);
    std::vector<NodePtr> result;
    for (std::size_t position = 0; position < nodes.size(); ++position) {
      const NodePtr& node = nodes[position];
      const std::set<Container>& written = effects[position].writes;
      const auto write = written.size() == 1 ? as_box_write(node, *written.begin()) : std::nullopt;
      const auto frame = write && write->does_nothing_else
                             ? lasting_part(*write, std::span(nodes).subspan(position),
                                            std::span(effects).subspan(position), facts)
                             : std::nullopt;
      if (frame) {
        settings_.remark(*node, "elements that are overwritten later are not written here");
        std::ranges::move(only_frame(*node, *write, *frame, names_), std::back_inserter(result));
      } else {
        result.push_back(node);
      }
      learn_from(facts, *node);
    }
    return with_nodes(sequence, std::move(result));
  }

  /// `nodes` start with the write itself.
  std::optional<Frame> lasting_part(const BoxWrite& write, std::span<const NodePtr> nodes,
                                    std::span<const Effects> effects,
                                    const sym::Facts& facts) const {
    const Container array = write.store->target.container;
    const auto overlaps = [&](Container other) { return aliasing_.may_overlap(array, other); };
    for (std::size_t position = 0; position < std::min(nodes.size(), kMaxDistance); ++position) {
      const Effects& here = effects[position];
      if (here.may_jump_out || (here.may_fail && aliasing_.is_visible_to_caller(array)) ||
          std::ranges::any_of(here.reads, overlaps))
        break;
      if (position == 0 || !here.writes.contains(array)) continue;
      const auto later = as_box_write(nodes[position], array);
      if (auto frame = later ? frame_between(write.box, later->box, facts) : std::nullopt)
        return frame;
    }
    return std::nullopt;
  }

  analysis::Aliasing aliasing_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr trim_overwritten(const Function& function, Names& names, const Settings& settings) {
  return Trimmer(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
