#include "array/history.hpp"

#include <algorithm>

#include "ir/walk.hpp"

namespace levada::array {
namespace {

// These bound the time that one question takes.
constexpr std::size_t kMostNodes = 200;
constexpr int kMostFormulas = 64;

/// Maps, each inside the last, with `Let`s between them and one plain `Store` at the centre.
struct Nest {
  std::vector<const ir::Loop*> loops;
  std::vector<const ir::Let*> lets;
  const ir::Store* store = nullptr;
};

std::optional<Nest> as_nest(const ir::Node* node) {
  Nest nest;
  while (node->as<ir::Map>() != nullptr) {
    nest.loops.push_back(node->as_loop());
    const auto& body = nodes_of(nest.loops.back()->body);
    if (body.empty()) return std::nullopt;
    for (const ir::NodePtr& block : std::span(body).first(body.size() - 1)) {
      if (nest.lets.emplace_back(block->as<ir::Let>()) == nullptr) return std::nullopt;
    }
    node = body.back().get();
  }
  nest.store = node->as<ir::Store>();
  return nest.store != nullptr && !nest.store->combine ? std::optional(nest) : std::nullopt;
}

/// The iteration that writes `element`, if the nest writes each element of its container once.
std::optional<sym::Substitution> iteration_of(const Nest& nest, const ir::Memlet& element,
                                              const Shape& shape) {
  if (nest.store->target.container != element.container) return std::nullopt;
  sym::Substitution iteration;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == Expr(1)) continue;
    const auto loop = std::ranges::find(nest.loops, nest.store->target.subscripts[axis],
                                        [](const ir::Loop* each) { return Expr(each->index); });
    if (loop == nest.loops.end() || (*loop)->begin != Expr(0) || (*loop)->end != shape[axis] ||
        !iteration.emplace((*loop)->index, element.subscripts[axis]).second) {
      return std::nullopt;
    }
  }
  return iteration.size() == nest.loops.size() ? std::optional(iteration) : std::nullopt;
}

}  // namespace

class History::Tracer {
 public:
  Tracer(const History& history, const Tracing& tracing) : history_(history), tracing_(tracing) {}

  std::optional<Value> trace(const Value& root, Moment moment, int depth) {
    bool is_valid = true;
    const auto replace = [&](const Value& value) {
      const auto* load = value.as<ir::Load>();
      if (load == nullptr) return value;
      if (tracing_.follows(load->source, depth) && ++formulas_ <= kMostFormulas) {
        if (const auto formula = formula_of(load->source, moment, depth)) return *formula;
      }
      is_valid = is_valid && history_.is_unchanged(load->source.container, moment);
      return value;
    };
    const Value traced = rewrite(root, {.value = replace});
    return is_valid ? std::optional(traced) : std::nullopt;
  }

 private:
  std::optional<Value> formula_of(const ir::Memlet& element, Moment moment, int depth) {
    const auto written = history_.last_write(element.container, moment);
    const auto nest = written ? as_nest(history_.nodes_[*written].get()) : std::nullopt;
    if (!nest) return std::nullopt;
    auto known = iteration_of(*nest, element, history_.builder_.layout(element.container).shape);
    if (!known) return std::nullopt;
    for (const ir::Let* let : nest->lets) {
      const Value value = substitute(let->value, *known);
      const auto* load = value.as<ir::Load>();
      const auto index = load && tracing_.index_in ? tracing_.index_in(load->source) : std::nullopt;
      if (!index) return std::nullopt;
      known->emplace(let->symbol, *index);
    }
    return trace(substitute(nest->store->value, *known), *written, depth + 1);
  }

  const History& history_;
  const Tracing& tracing_;
  int formulas_ = 0;
};

History::History(const Builder& builder)
    : builder_(builder), nodes_(builder.latest_nodes(kMostNodes)) {
  for (const ir::NodePtr& node : nodes_) effects_.push_back(analysis::effects_of(node));
}

std::optional<History::Moment> History::definition_of(Expr symbol) const {
  const auto found = std::ranges::find_if(nodes_, [&](const ir::NodePtr& node) {
    const auto* let = node->as<ir::Let>();
    return let != nullptr && Expr(let->symbol) == symbol;
  });
  return found != nodes_.end() ? std::optional<Moment>(found - nodes_.begin()) : std::nullopt;
}

bool History::is_unchanged(ir::Container container, Moment since) const {
  const auto written = last_write(container, now());
  return !written || *written < since;
}

std::optional<Value> History::trace(const Value& value, Moment moment,
                                    const Tracing& tracing) const {
  return Tracer(*this, tracing).trace(value, moment, 0);
}

std::optional<History::Moment> History::last_write(ir::Container container, Moment moment) const {
  const auto overlaps = [&](ir::Container other) { return may_share(container, other); };
  const auto is_call = [](const ir::Node& node) { return node.as<ir::Call>() != nullptr; };
  while (moment-- > 0) {
    // A callee may reach any array through a reference.
    if (std::ranges::any_of(effects_[moment].writes, overlaps) ||
        any_node(nodes_[moment], is_call)) {
      return moment;
    }
  }
  return std::nullopt;
}

bool History::may_share(ir::Container first, ir::Container second) const {
  const ir::NodePtr one = builder_.definition(first);
  const ir::NodePtr other = builder_.definition(second);
  if (const auto* alias = one ? one->as<ir::Alias>() : nullptr) {
    return may_share(alias->source.container, second);
  }
  if (const auto* alias = other ? other->as<ir::Alias>() : nullptr) {
    return may_share(first, alias->source.container);
  }
  // New memory can be reached under another name only through a reference that is opened later.
  const auto is_apart = [](const ir::NodePtr& fresh, const ir::NodePtr& rest) {
    const auto* allocate = fresh ? fresh->as<ir::Allocate>() : nullptr;
    const auto* open = rest ? rest->as<ir::Open>() : nullptr;
    return allocate != nullptr &&
           (open == nullptr || allocate->placement == ir::Placement::Register ||
            open->container.id < allocate->container.id);
  };
  return first == second || !(is_apart(one, other) || is_apart(other, one));
}

}  // namespace levada::array
