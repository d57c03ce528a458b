#include <algorithm>
#include <map>

#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/motion.hpp"
#include "transform/storage/storage.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Effects;

/// Whether each iteration of a nest touches one element of both arrays, and is done with the old
/// one when it first writes the new one.
bool can_overwrite(const NodePtr& nest, Container old, Container fresh) {
  std::vector<Expr> indices;
  std::vector<NodePtr> blocks{nest};
  while (blocks.size() == 1 && is_parallel(*blocks.front())) {
    const Loop& loop = *blocks.front()->as_loop();
    indices.emplace_back(loop.index);
    blocks = nodes_of(loop.body);
  }
  const auto write = std::ranges::find_if(blocks, [&](const NodePtr& block) {
    return block->as<Store>() && block->as<Store>()->target.container == fresh;
  });
  if (indices.empty() || write == blocks.end()) return false;
  const std::vector<Expr>& element = (*write)->as<Store>()->target.subscripts;
  bool is_safe = std::ranges::is_permutation(element, indices);
  for (auto block = blocks.begin(); block != blocks.end(); ++block) {
    for_each_node(*block, [&](const NodePtr& node) {
      analysis::for_each_access(*node, [&](const analysis::Access& access) {
        if (access.container != old && access.container != fresh) return;
        is_safe &= access.subscripts && *access.subscripts == element &&
                   (access.container == old ? block <= write : block >= write);
      });
    });
  }
  return is_safe;
}

/// Where in a function each container is mentioned. Nodes are numbered parents first.
struct Mentions {
  struct Mention {
    const Node* node;
    std::size_t number;
    const Node* loop;  ///< The innermost one around it.
    const Node* sequence;
  };

  explicit Mentions(const NodePtr& body) { add(body, nullptr, nullptr); }

  void add(const NodePtr& node, const Node* loop, const Node* sequence) {
    const Mention here{node.get(), count++, loop, sequence};
    std::set<Container> named;
    analysis::for_each_access(*node, [&](const auto& access) { named.insert(access.container); });
    analysis::for_each_address_taken(*node, [&](Container taken) { named.insert(taken); });
    if (const auto definition = definition_in(*node)) named.insert(definition->container);
    for (const Container container : named) of[container].push_back(here);

    for_each_child(*node, [&](const NodePtr& child) {
      add(child, is_loop(*node) ? node.get() : loop, node->as<Sequence>() ? node.get() : sequence);
    });
  }

  std::map<Container, std::vector<Mention>> of;
  std::size_t count = 0;
};

bool gives_another_name(const Node& node) {
  return node.as<Alias>() || node.as<Point>() || node.as<Call>();
}

class InputReuser {
 public:
  InputReuser(const Function& function, const Settings& settings)
      : aliasing_(function), mentions_(function.body), settings_(settings) {}

  NodePtr visit(const NodePtr& node) const {
    const NodePtr result = ir::map_children(node, [&](const NodePtr& one) { return visit(one); });
    const auto is_array = [](const NodePtr& one) {
      return one->as<Allocate>() && !one->as<Allocate>()->layout.shape.empty();
    };
    if (!node->as<Sequence>() || std::ranges::none_of(nodes_of(node), is_array)) return result;
    const std::map<Container, Container> hosts = find_hosts(node);
    if (hosts.empty()) return result;
    std::vector<NodePtr> nodes = nodes_of(result);
    std::erase_if(nodes, [&](const NodePtr& one) {
      const bool is_gone = is_array(one) && hosts.contains(one->as<Allocate>()->container);
      if (is_gone) settings_.remark(*one, "written over an array that is no longer needed");
      return is_gone;
    });
    return rewrite_tree(with_nodes(result, std::move(nodes)), {.memlet = [&](Memlet memlet) {
                          while (hosts.contains(memlet.container))
                            memlet.container = hosts.at(memlet.container);
                          return memlet;
                        }});
  }

 private:
  /// For some arrays that `sequence` allocates, the older one whose memory each can take.
  std::map<Container, Container> find_hosts(const NodePtr& sequence) const {
    const std::vector<NodePtr>& nodes = nodes_of(sequence);
    std::map<Container, std::size_t> defined;
    std::map<Container, std::size_t> first_use;
    std::map<Container, std::size_t> last_use;
    std::vector<Effects> effects;
    for (std::size_t position = 0; position < nodes.size(); ++position) {
      if (const auto made = definition_in(*nodes[position])) defined[made->container] = position;
      const Effects& here = effects.emplace_back(analysis::effects_of(nodes[position]));
      for (const auto* containers : {&here.reads, &here.writes, &here.addressed}) {
        for (const Container container : *containers) {
          first_use.try_emplace(container, position);
          last_use[container] = position;
          for (const Container origin : aliasing_.origins(container)) last_use[origin] = position;
        }
      }
    }
    std::map<Container, Container> hosts;
    std::set<Container> taken;
    for (const auto& [fresh, position] : first_use) {
      const auto* made = defined.contains(fresh) ? nodes[defined[fresh]]->as<Allocate>() : nullptr;
      if (!made || made->layout.shape.empty() || fresh.dtype == DType::Reference) continue;
      const Effects& nest = effects[position];
      for (const Container old : nest.reads) {
        if (old == fresh || old.dtype != fresh.dtype || !defined.contains(old) ||
            last_use[old] != position || taken.contains(old) || !nest.addressed.empty())
          continue;
        const Node& source = *nodes[defined[old]];
        if (*definition_in(source)->layout != made->layout ||
            !can_overwrite(nodes[position], old, fresh))
          continue;
        const bool is_dead =
            source.as<Allocate>()
                ? !aliasing_.escapes(old) && !has_other_name(old, nest, aliasing_)
                : source.as<Open>() && is_renewed(sequence, *source.as<Open>(), fresh, position);
        if (!is_dead) continue;
        hosts.emplace(fresh, old);
        taken.insert(old);
        break;
      }
    }
    return hosts;
  }

  /// Whether `body` is that of a loop whose variable, opened by `open`, starts as an array that
  /// nothing else knows, and then always becomes `fresh`, which is computed at `position`.
  bool is_renewed(const NodePtr& body, const Open& open, Container fresh,
                  std::size_t position) const {
    // Its definition, its first value, this opening, its next value, and openings after the loop.
    const auto& uses = mentions_.of.at(open.reference.container);
    if (!open.reference.subscripts.empty() || open.borrows || uses.size() < 4) return false;
    const auto* start = uses[1].node->as<Point>();
    const auto* next = uses[3].node->as<Point>();
    const Node* loop = uses[2].loop;
    const Node* outer = uses[0].loop;
    if (!uses[0].node->as<Allocate>() || !start || !next || !loop || loop == outer ||
        uses[1].loop != outer || uses[2].node->as<Open>() != &open ||
        uses[3].sequence != body.get() || body_of(*loop) != body ||
        next->target != Memlet{fresh, std::vector<Expr>(open.layout.shape.size())})
      return false;
    const auto opens_afterwards = [&](const Mentions::Mention& use) {
      return use.node->as<Open>() && use.loop == outer;
    };
    const auto& first = mentions_.of.at(start->target.container);
    const auto* allocate = first.front().node->as<Allocate>();
    const auto names_again = [](const auto& use) { return gives_another_name(*use.node); };
    if (!std::all_of(uses.begin() + 4, uses.end(), opens_afterwards) || !allocate ||
        allocate->layout != open.layout || first.front().loop != outer ||
        start->target.subscripts != next->target.subscripts ||
        first.back().number != uses[1].number || std::ranges::count_if(first, names_again) != 1)
      return false;
    return is_kept_only_on_leaving(open.container, body, nullptr) &&
           is_kept_only_on_leaving(fresh, body, uses[3].node) &&
           !can_skip(body, position, uses[3].node, uses.size() > 4);
  }

  /// Whether a jump may leave the variable at its old array after that is overwritten.
  static bool can_skip(const NodePtr& body, std::size_t position, const Node* renewal,
                       bool is_opened_afterwards) {
    const auto leaves_body = [&](const Node& node) {
      return node.as<Continue>() || (node.as<Break>() && node.as<Break>()->target == body->id);
    };
    if (any_node(body, leaves_body)) return true;
    for (auto node = nodes_of(body).begin() + static_cast<std::ptrdiff_t>(position);
         node->get() != renewal; ++node) {
      if (is_opened_afterwards && analysis::effects_of(*node).may_jump_out) return true;
    }
    return false;
  }

  bool is_kept_only_on_leaving(Container array, const NodePtr& body, const Node* renewal) const {
    return std::ranges::all_of(mentions_.of.at(array), [&](const Mentions::Mention& use) {
      if (use.node == renewal || !gives_another_name(*use.node)) return true;
      const std::vector<NodePtr>& arm = use.sequence->as<Sequence>()->nodes;
      const auto* leave = arm.back()->as<Break>();
      const auto is_straight = [](const NodePtr& node) { return node->as<Block>() != nullptr; };
      return leave && std::all_of(arm.begin(), arm.end() - 1, is_straight) &&
             !any_node(body, [&](const Node& inner) { return inner.id == leave->target; });
    });
  }

  analysis::Aliasing aliasing_;
  Mentions mentions_;
  const Settings& settings_;
};

}  // namespace

NodePtr reuse_dead_inputs(const Function& function, Names& /*names*/, const Settings& settings) {
  return InputReuser(function, settings).visit(function.body);
}

}  // namespace levada::transform
