#include <map>
#include <set>

#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/accumulators.hpp"
#include "transform/passes.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// Marks what is needed, from the effects that can be seen backwards, so that even a variable
/// which feeds only itself around a loop is found dead. Nodes are numbered parents first.
class Liveness {
 public:
  explicit Liveness(const Function& function) : aliasing_(function) {
    number(function.body, 0);
    while (!pending_.empty()) {
      const std::size_t position = pending_.back();
      pending_.pop_back();
      mark_inputs_of(position);
    }
  }

  NodePtr sweep(const NodePtr& node) {
    ++swept_;
    if (const auto* open = node->as<Open>();
        open && open->borrows && open->reference.subscripts.empty())
      return with_kind(*node, Block{Open{open->container, open->layout, open->reference}});
    if (!node->as<Sequence>()) {
      return without_idle_accumulators(
          ir::map_children(node, [&](const NodePtr& child) { return sweep(child); }));
    }
    std::vector<NodePtr> kept;
    for (const NodePtr& child : nodes_of(node)) {
      if (entries_[swept_].is_live) {
        kept.push_back(sweep(child));
      } else {
        swept_ = entries_[swept_].end;
      }
    }
    return with_nodes(node, std::move(kept));
  }

 private:
  struct Entry {
    const Node* node;
    std::size_t parent;
    std::size_t end = 0;  ///< Just past its last descendant.
    bool is_live = false;
  };

  void number(const NodePtr& node, std::size_t parent) {
    const std::size_t position = entries_.size();
    entries_.push_back({node.get(), parent});
    if (const auto* let = node->as<Let>()) lets_[let->symbol].push_back(position);
    if (const auto definition = definition_in(*node)) {
      definitions_[definition->container].push_back(position);
    }
    bool is_needed = node->as<Check>() || node->as<Raise>() || node->as<Return>() ||
                     node->as<Break>() || node->as<Continue>() || node->as<While>() ||
                     node->as<Call>() || node->as<SparseProduct>();
    is_needed |= node->as<Routine>() && node->as<Routine>()->is_observable;
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      if (!access.writes) return;
      for (Container origin : aliasing_.origins(access.container)) {
        writers_[origin].push_back(position);
        is_needed |= aliasing_.is_parameter(origin);
      }
    });
    if (is_needed) mark(position);
    for_each_child(*node, [&](const NodePtr& child) { number(child, position); });
    entries_[position].end = entries_.size();
  }

  void mark(std::size_t position) {
    if (!std::exchange(entries_[position].is_live, true)) pending_.push_back(position);
  }

  template <class Key>
  void mark_all(std::map<Key, std::vector<std::size_t>>& table, Key key) {
    if (const auto found = table.extract(key)) {
      for (const std::size_t position : found.mapped()) mark(position);
    }
  }

  void mark_read(Container container) {
    mark_all(definitions_, container);
    for (Container origin : aliasing_.origins(container)) mark_all(writers_, origin);
  }

  void mark_inputs_of(std::size_t position) {
    const Node& node = *entries_[position].node;
    mark(entries_[position].parent);
    for_each_symbol(node, [&](Symbol symbol) { mark_all(lets_, symbol); });
    analysis::for_each_access(node, [&](const analysis::Access& access) {
      access.writes ? mark_all(definitions_, access.container) : mark_read(access.container);
    });
    analysis::for_each_address_taken(node, [&](Container taken) { mark_read(taken); });
  }

  analysis::Aliasing aliasing_;
  std::vector<Entry> entries_;
  std::vector<std::size_t> pending_;
  // What is not yet known to be needed.
  std::map<Symbol, std::vector<std::size_t>> lets_;
  std::map<Container, std::vector<std::size_t>> definitions_;
  std::map<Container, std::vector<std::size_t>> writers_;
  std::size_t swept_ = 0;
};

}  // namespace

NodePtr remove_dead_code(const Function& function, Names& /*names*/) {
  return Liveness(function).sweep(function.body);
}

}  // namespace levada::transform
