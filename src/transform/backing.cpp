#include "transform/backing.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "analysis/effects.hpp"
#include "analysis/reach.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// Whether `expr` comes out right wherever `facts` hold, provided that its value has 64 bits. Away
/// from the guard that it was written under, an operand of a `min` or a quotient may have wrapped.
bool has_exact_operands(Expr expr, const sym::Facts& facts) {
  bool is_exact = true;
  sym::for_each_atom(expr, [&](const sym::Atom& atom) {
    for (const Expr& operand : atom.operands)
      is_exact = is_exact && (operand.as_symbol() || facts.fits(operand));
  });
  return is_exact;
}

/// Finds the references that may be null where they are opened, and all that derives from them.
class NullFinder {
 public:
  std::set<Container> find(const NodePtr& body) {
    visit(body);
    std::set<Container> found;
    while (!pending_.empty()) {
      const Container container = pending_.back();
      pending_.pop_back();
      if (found.insert(container).second)
        std::ranges::copy(derived_[container], std::back_inserter(pending_));
    }
    return found;
  }

 private:
  void visit(const NodePtr& node) {
    if (node->as<Block>()) return visit_block(*node);
    if (const auto* choice = node->as<IfElse>()) {
      std::set<Container> other = unset_;
      visit(choice->then);
      std::swap(other, unset_);
      visit(choice->otherwise);
      return unset_.merge(other);
    }
    if (const auto* leave = node->as<Break>()) unset_at_end_[leave->target].merge(unset_);
    // A loop may not run at all, and its first iteration finds the fewest references set.
    std::set<Container> skipped = node->as_loop() ? unset_ : std::set<Container>{};
    for_each_child(*node, [&](const NodePtr& child) { visit(child); });
    if (node->as<Break>() || node->as<Continue>() || node->as<Return>() || node->as<Raise>() ||
        node->as<While>())
      unset_.clear();
    unset_.merge(skipped);
    if (const auto jumps = unset_at_end_.find(node->id); jumps != unset_at_end_.end())
      unset_.insert(jumps->second.begin(), jumps->second.end());
  }

  void visit_block(const Node& node) {
    if (const auto* allocate = node.as<Allocate>()) {
      if (allocate->container.dtype == DType::Reference &&
          allocate->placement == Placement::Register) {
        registers_.insert(allocate->container);
        unset_.insert(allocate->container);
      }
    } else if (const auto* point = node.as<Point>()) {
      derived_[point->target.container].push_back(point->reference.container);
      unset_.erase(point->reference.container);
    } else if (const auto* open = node.as<Open>()) {
      const Container reference = open->reference.container;
      derived_[reference].push_back(open->container);
      if (!registers_.contains(reference) || unset_.contains(reference))
        pending_.push_back(open->container);
    } else if (const auto* alias = node.as<Alias>()) {
      derived_[alias->source.container].push_back(alias->container);
    } else {
      analysis::for_each_access(node, [&](const analysis::Access& access) {
        if (access.writes && registers_.contains(access.container))
          pending_.push_back(access.container);
      });
    }
  }

  std::set<Container> registers_;  ///< Those that hold references.
  std::set<Container> unset_;      ///< Those that some path to this place has left null.
  std::map<NodeId, std::set<Container>> unset_at_end_;
  std::map<Container, std::vector<Container>> derived_;
  std::vector<Container> pending_;
};

}  // namespace

std::map<Container, Layout> backed_layouts(const Function& function) {
  std::map<Container, Layout> layouts = layouts_of(function);
  for (const Container container : NullFinder().find(function.body)) layouts.erase(container);
  return layouts;
}

std::map<Container, Layout> readable_layouts(const Function& function) {
  std::map<Container, Layout> layouts = backed_layouts(function);
  const analysis::Reaches reaches(function);
  std::erase_if(layouts, [&](const auto& entry) { return !reaches.may_read_any(entry.first); });
  return layouts;
}

bool is_inside(const Memlet& element, const std::map<Container, Layout>& layouts,
               const sym::Facts& facts) {
  if (!layouts.contains(element.container)) return false;
  const Layout& layout = layouts.at(element.container);
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const Expr subscript = element.subscripts[axis];
    if (!facts.proves_nonnegative(subscript) || !facts.proves_less(subscript, layout.shape[axis]) ||
        !has_exact_operands(subscript, facts))
      return false;
  }
  return true;
}

}  // namespace levada::transform
