#include "analysis/aliasing.hpp"

#include <algorithm>
#include <optional>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::analysis {
namespace {

using namespace ir;

/// In rising order.
using NameList = std::vector<Container>;

/// How many names are followed at a time, which keeps the analysis linear in the program's size.
constexpr std::size_t kMaxFollowed = 48;

bool contains(const NameList& names, Container name) {
  return std::ranges::binary_search(names, name);
}

void insert(NameList& names, Container name) {
  names.insert(std::ranges::lower_bound(names, name), name);
}

NameList united(const NameList& first, const NameList& second) {
  NameList both;
  std::ranges::set_union(first, second, std::back_inserter(both));
  return both;
}

NameList common(const NameList& first, const NameList& second) {
  NameList both;
  std::ranges::set_intersection(first, second, std::back_inserter(both));
  return both;
}

/// Follows along every path which names surely point into different memory. To forget is safe.
class Separation {
 public:
  Separation(const Binder& binder, const std::set<Container>& escaping,
             const std::vector<Binding>& bindings)
      : binder_(binder), escaping_(escaping) {
    for (std::size_t position = 0; position < bindings.size(); ++position) {
      last_mention_[bindings[position].name] = position;
      if (const auto source = bindings[position].source) last_mention_[*source] = position;
    }
  }

  std::map<Container, NameList> run(const Function& function,
                                    const std::set<Container>& parameters) {
    Apart apart;
    for (Container parameter : parameters) bind(apart, {parameter});
    for (const auto& [first, second] : function.overlaps) {
      if (!apart.contains(first) || !apart.contains(second)) continue;
      std::erase(apart[first], second);
      std::erase(apart[second], first);
    }
    in_scope_ = parameters;
    visit(function.body, std::move(apart));
    return std::move(found_);
  }

 private:
  /// For each name that is followed, the others that it does not overlap.
  using Apart = std::map<Container, NameList>;
  using State = std::optional<Apart>;  // nothing where control cannot be

  static void forget(Apart& apart, Container name) {
    if (const auto gone = apart.extract(name)) {
      for (Container other : gone.mapped()) std::erase(apart.at(other), name);
    }
  }

  static void join(State& state, const State& other) {
    if (!state) {
      state = other;
    } else if (other) {
      std::erase_if(*state, [&](const auto& entry) { return !other->contains(entry.first); });
      for (auto& [name, others] : *state) others = common(others, other->at(name));
    }
  }

  void bind(Apart& apart, const Binding& binding) {
    const Container name = binding.name;
    // Origins alone tell all about memory that no reference points at.
    if (name == kListedArrays || (!binding.source && !escaping_.contains(name))) {
      return forget(apart, name);
    }
    NameList others;
    if (!binding.source) {
      for (const auto& entry : apart) others.push_back(entry.first);
    } else if (const auto source = apart.find(*binding.source); source != apart.end()) {
      others = source->second;
    }
    std::erase(others, name);
    forget(apart, name);
    for (Container other : others) insert(apart.at(other), name);
    apart.emplace(name, std::move(others));
    if (apart.size() <= kMaxFollowed) return;
    const auto needed_until = [&](const auto& entry) { return last_mention_[entry.first]; };
    forget(apart, std::ranges::min_element(apart, {}, needed_until)->first);
  }

  void record(const Apart& apart, Container defined) {
    NameList others = apart.contains(defined) ? apart.at(defined) : NameList{};
    std::erase_if(others, [&](Container other) { return !in_scope_.contains(other); });
    NameList& known = found_.try_emplace(defined, others).first->second;
    known = common(known, others);
  }

  State visit(const NodePtr& node, State state) {
    if (!state || !any_node(node, matters)) return state;
    if (const auto* sequence = node->as<Sequence>()) {
      state = visit_sequence(*sequence, std::move(state));
    } else if (const auto* choice = node->as<IfElse>()) {
      const State other = visit(choice->otherwise, state);
      state = visit(choice->then, std::move(state));
      join(state, other);
    } else if (is_loop(*node)) {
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
      if (const auto definition = definition_in(*node)) record(*state, definition->container);
      return state;
    }
    if (const auto jumped = breaks_.extract(node->id)) join(state, jumped.mapped());
    return state;
  }

  static bool matters(const Node& node) {
    return definition_in(node) || node.as<Point>() || node.as<Call>() || node.as<Break>() ||
           node.as<Continue>() || node.as<Return>() || node.as<Raise>();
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
    const NodePtr& body = body_of(node);
    for (State before; before != head;) {
      before = head;
      join(head, visit(body, head));
      if (const auto jumped = continues_.extract(node.id)) join(head, jumped.mapped());
    }
    return node.as_loop() ? head : std::nullopt;
  }

  const Binder& binder_;
  const std::set<Container>& escaping_;
  std::map<Container, std::size_t> last_mention_;
  std::set<Container> in_scope_;
  std::map<NodeId, State> breaks_;
  std::map<NodeId, State> continues_;
  std::map<Container, NameList> found_;
};

}  // namespace

Aliasing::Aliasing(const Function& function)
    : binder_(function.body), overlapping_parameters_(function.overlaps) {
  for (const Parameter& parameter : function.parameters) {
    if (const auto* array = std::get_if<ArrayParameter>(&parameter.kind)) {
      parameters_.insert(array->container);
      origins_[array->container] = {array->container};
    }
  }
  std::vector<Binding> bindings;
  std::vector<Container> kept;
  std::vector<Container> opened;
  for_each_node(function.body, [&](const NodePtr& node) {
    std::ranges::move(binder_.bindings_in(*node), std::back_inserter(bindings));
    if (node->as<Point>() || node->as<Call>() || node->as<Return>()) {
      for_each_address_taken(*node, [&](Container target) { kept.push_back(target); });
    }
    if (const auto* open = node->as<Open>()) opened.push_back(open->reference.container);
  });
  propagate(bindings);
  // A reference that the caller wrote may point at any memory of the caller's.
  if (std::ranges::any_of(opened, [&](Container list) { return is_visible_to_caller(list); })) {
    for (Container parameter : parameters_) bindings.push_back({kListedArrays, parameter});
    propagate(bindings);
  }
  NameList escaping;
  for (Container target : kept) escaping = united(escaping, origins(target));
  escaping_ = {escaping.begin(), escaping.end()};
  if (!opened.empty()) apart_ = Separation(binder_, escaping_, bindings).run(function, parameters_);
}

/// Adds to the origins of each name those of everything that it is ever bound to.
void Aliasing::propagate(const std::vector<Binding>& bindings) {
  for (bool grew = true; grew;) {
    grew = false;
    for (const auto& [name, source] : bindings) {
      NameList& known = origins_[name];
      const std::size_t before = known.size();
      known = united(known, source ? origins_[*source] : NameList{name});
      grew |= known.size() != before;
    }
  }
}

bool Aliasing::have_common_origin(Container first, Container second) const {
  const NameList ones = origins(first);
  const NameList others = origins(second);
  const auto joins = [&](const std::pair<Container, Container>& pair) {
    return (contains(ones, pair.first) && contains(others, pair.second)) ||
           (contains(ones, pair.second) && contains(others, pair.first));
  };
  return !common(ones, others).empty() || std::ranges::any_of(overlapping_parameters_, joins);
}

bool Aliasing::may_overlap(Container first, Container second) const {
  first = binder_.root(first);
  second = binder_.root(second);
  const auto lies_apart = [&](Container later, Container earlier) {
    const auto found = apart_.find(later);
    return found != apart_.end() && contains(found->second, earlier);
  };
  return first == second || (!lies_apart(first, second) && !lies_apart(second, first) &&
                             have_common_origin(first, second));
}

std::vector<Container> Aliasing::origins(Container container) const {
  const Container root = binder_.root(container);
  const auto found = origins_.find(root);
  return found == origins_.end() ? NameList{root} : found->second;
}

bool Aliasing::is_visible_to_caller(Container container) const {
  return std::ranges::any_of(origins(container),
                             [&](Container origin) { return is_parameter(origin); });
}

}  // namespace levada::analysis
