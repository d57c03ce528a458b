#include "analysis/aliasing.hpp"

#include <algorithm>
#include <limits>
#include <optional>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::analysis {
namespace {

using namespace ir;

/// Both orders of each pair.
using Pairs = std::set<std::pair<Container, Container>>;

/// What a reference points at has a name of its own, apart from the memory that holds it.
constexpr std::uint32_t kTargetOf = 1U << 31U;

/// `name` comes to point into the memory of one of `sources`, or into new memory.
struct Binding {
  Container name;
  std::vector<Container> sources;
  bool may_be_new = false;
};

/// Reads nodes as bindings.
class Binder {
 public:
  explicit Binder(const NodePtr& body) {
    std::set<Container> addressed;
    for_each_node(body, [&](const NodePtr& node) {
      for_each_address_taken(*node, [&](Container taken) { addressed.insert(taken); });
      const auto* allocate = node->as<Allocate>();
      if (allocate && allocate->container.dtype == DType::Reference &&
          allocate->layout.shape.empty()) {
        variables_.insert(allocate->container);
      }
    });
    std::erase_if(variables_, [&](Container variable) { return addressed.contains(variable); });
  }

  std::vector<Binding> bindings_in(const Node& node) const {
    if (const auto* allocate = node.as<Allocate>()) {
      const Container made = allocate->container;
      if (!variables_.contains(made)) return {{made, {}, true}};
      return {{made, {}, true}, {target_of(made), {}}};
    }
    if (const auto* alias = node.as<Alias>())
      return {{alias->container, {alias->source.container}}};
    if (const auto* open = node.as<Open>()) {
      return {{open->container, {target_of(open->reference.container)}}};
    }
    if (const auto* point = node.as<Point>()) {
      Binding binding{target_of(point->reference.container), {point->target.container}};
      if (binding.name == kListedArrays) binding.sources.push_back(kListedArrays);
      return {binding};
    }
    const auto* call = node.as<Call>();
    if (!call) return {};
    // A callee may put any argument or new array in a list, and hand back any of those.
    std::vector<Binding> bindings{{kListedArrays, {kListedArrays}, true}};
    for_each_address_taken(node, [&](Container taken) { bindings[0].sources.push_back(taken); });
    for (Container result : call->results) {
      if (variables_.contains(result)) bindings.push_back({target_of(result), {kListedArrays}});
    }
    return bindings;
  }

 private:
  Container target_of(Container references) const {
    if (!variables_.contains(references)) return kListedArrays;
    return {references.id | kTargetOf, DType::Reference};
  }

  std::set<Container> variables_;  ///< Single references that have no other name.
};

/// Follows the pairs that may overlap along every path, and collects those that meet in scope.
class OverlapTracker {
 public:
  OverlapTracker(const Binder& binder, Pairs& found) : binder_(binder), found_(found) {}

  void run(const Function& function, const std::set<Container>& parameters, bool receives_lists) {
    Pairs pairs;
    for (const auto& [first, second] : function.overlaps) add(pairs, first, second);
    if (receives_lists) {
      for (Container parameter : parameters) add(pairs, parameter, kListedArrays);
    }
    in_scope_ = parameters;
    in_scope_.insert(kListedArrays);
    found_ = pairs;
    visit(function.body, std::move(pairs));
  }

 private:
  using State = std::optional<Pairs>;  // nothing where control cannot be

  static void add(Pairs& pairs, Container first, Container second) {
    if (first == second) return;
    pairs.emplace(first, second);
    pairs.emplace(second, first);
  }

  static std::vector<Container> partners(const Pairs& pairs, Container name) {
    std::vector<Container> result;
    for (auto at = pairs.lower_bound({name, {0, DType::Bool}});
         at != pairs.end() && at->first == name; ++at) {
      result.push_back(at->second);
    }
    return result;
  }

  static void join(State& state, const State& other) {
    if (!state) {
      state = other;
    } else if (other) {
      state->insert(other->begin(), other->end());
    }
  }

  static void forget(Pairs& pairs, Container name) {
    for (Container old : partners(pairs, name)) {
      pairs.erase({name, old});
      pairs.erase({old, name});
    }
  }

  void bind(Pairs& pairs, const Binding& binding) {
    std::vector<Container> shared = binding.sources;
    for (Container source : binding.sources) {
      std::ranges::copy(partners(pairs, source), std::back_inserter(shared));
    }
    forget(pairs, binding.name);
    for (Container other : shared) {
      add(pairs, binding.name, other);
      if (in_scope_.contains(other)) add(found_, binding.name, other);
    }
  }

  State visit(const NodePtr& node, State state) {
    if (!state) return state;
    if (const auto* sequence = node->as<Sequence>()) {
      state = visit_sequence(*sequence, std::move(state));
    } else if (const auto* choice = node->as<IfElse>()) {
      const State other = visit(choice->otherwise, state);
      state = visit(choice->then, std::move(state));
      join(state, other);
    } else if (node->as_loop() || node->as<While>()) {
      state = visit_loop(*node, std::move(state));
    } else if (const auto* leave = node->as<Break>()) {
      join(breaks_[leave->target], state);
      return std::nullopt;
    } else if (const auto* skip = node->as<Continue>()) {
      join(continues_[skip->target], state);
      return std::nullopt;
    } else if (node->as<Return>() || node->as<Raise>()) {
      return std::nullopt;
    } else {
      for (const Binding& binding : binder_.bindings_in(*node)) bind(*state, binding);
    }
    if (const auto jumped = breaks_.extract(node->id)) join(state, jumped.mapped());
    return state;
  }

  State visit_sequence(const Sequence& sequence, State state) {
    std::vector<Container> defined;
    for (const NodePtr& child : sequence.nodes) {
      state = visit(child, std::move(state));
      if (const auto definition = definition_in(*child)) {
        in_scope_.insert(defined.emplace_back(definition->container));
      }
    }
    for (Container container : defined) {
      in_scope_.erase(container);
      if (state) forget(*state, container);
    }
    return state;
  }

  State visit_loop(const Node& node, State head) {
    const NodePtr& body = node.as_loop() ? node.as_loop()->body : node.as<While>()->body;
    for (std::size_t known = std::numeric_limits<std::size_t>::max(); known != head->size();) {
      known = head->size();
      join(head, visit(body, head));
      if (const auto jumped = continues_.extract(node.id)) join(head, jumped.mapped());
    }
    return node.as_loop() ? head : std::nullopt;
  }

  const Binder& binder_;
  Pairs& found_;
  std::set<Container> in_scope_;
  std::map<NodeId, State> breaks_;
  std::map<NodeId, State> continues_;
};

/// Adds to the origins of each name those of everything that it is ever bound to.
void propagate(const std::vector<Binding>& bindings,
               std::map<Container, std::set<Container>>& origins) {
  for (bool grew = true; grew;) {
    grew = false;
    for (const Binding& binding : bindings) {
      std::set<Container>& known = origins[binding.name];
      const std::size_t before = known.size();
      if (binding.may_be_new) known.insert(binding.name);
      for (Container source : binding.sources) {
        if (source != binding.name) known.insert(origins[source].begin(), origins[source].end());
      }
      grew |= known.size() != before;
    }
  }
}

}  // namespace

Aliasing::Aliasing(const Function& function) {
  for (const Parameter& parameter : function.parameters) {
    if (const auto* array = std::get_if<ArrayParameter>(&parameter.kind)) {
      parameters_.insert(array->container);
      origins_[array->container] = {array->container};
    }
  }

  const Binder binder(function.body);
  std::vector<Binding> bindings;
  std::vector<Container> kept;
  std::vector<Container> opened;
  for_each_node(function.body, [&](const NodePtr& node) {
    std::ranges::move(binder.bindings_in(*node), std::back_inserter(bindings));
    if (node->as<Point>() || node->as<Call>() || node->as<Return>()) {
      for_each_address_taken(*node, [&](Container target) { kept.push_back(target); });
    }
    if (const auto* open = node->as<Open>()) opened.push_back(open->reference.container);
  });
  propagate(bindings, origins_);
  // A reference that the caller wrote may point at any memory of the caller's.
  const bool receives_lists =
      std::ranges::any_of(opened, [&](Container list) { return is_visible_to_caller(list); });
  if (receives_lists) {
    bindings.push_back({kListedArrays, {parameters_.begin(), parameters_.end()}});
    propagate(bindings, origins_);
  }
  for (Container target : kept) escaping_.merge(origins(target));
  OverlapTracker(binder, overlaps_).run(function, parameters_, receives_lists);
}

bool Aliasing::may_overlap(Container first, Container second) const {
  return first == second || overlaps_.contains({first, second});
}

std::set<Container> Aliasing::origins(Container container) const {
  const auto found = origins_.find(container);
  return found == origins_.end() ? std::set{container} : found->second;
}

bool Aliasing::is_visible_to_caller(Container container) const {
  return std::ranges::any_of(origins(container),
                             [&](Container origin) { return is_parameter(origin); });
}

}  // namespace levada::analysis
