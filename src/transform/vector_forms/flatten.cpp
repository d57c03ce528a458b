#include <algorithm>
#include <unordered_map>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/vector_forms/flat_body.hpp"
#include "transform/vector_forms/variation.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::size_t kMostNodes = 600;

/// Runs through a body once, with symbols for values, and a mask for being at the current place.
class Flattener {
 public:
  Flattener(const NodePtr& loop, sym::Facts facts, Surroundings& around)
      : loop_(loop),
        around_(around),
        facts_(facts_inside(std::move(facts), *loop, loop->as_loop()->body)),
        variation_(*loop->as_loop()),
        origin_(loop.get()) {
    pin_registers(loop->as_loop()->body);
  }

  std::optional<FlatBody> run() {
    waiting_.emplace(loop_->id, boolean(false));
    visit(loop_->as_loop()->body);
    for (auto& [container, variable] : flat_.carried) variable.after = variables_.at(container);
    return has_failed_ ? std::nullopt : std::optional(std::move(flat_));
  }

 private:
  static bool is_followed(const Node& node) {
    const auto* allocate = node.as<Allocate>();
    return node.as<Sequence>() || node.as<IfElse>() || node.as<Let>() || node.as<Store>() ||
           node.as<Check>() || node.as<Raise>() || node.as<Break>() || node.as<Continue>() ||
           (allocate && allocate->placement == Placement::Register &&
            allocate->container.dtype != DType::Reference);
  }

  /// Those that are combined into, or touched by nodes that are not followed, stay registers.
  void pin_registers(const NodePtr& node) {
    if (is_followed(*node)) {
      const auto* store = node->as<Store>();
      if (store && store->combine) pinned_.insert(store->target.container);
      return for_each_child(*node, [&](const NodePtr& child) { pin_registers(child); });
    }
    const analysis::Effects effects = analysis::effects_of(node);
    pinned_.insert(effects.reads.begin(), effects.reads.end());
    pinned_.insert(effects.writes.begin(), effects.writes.end());
    has_failed_ |= effects.may_jump_out;
  }

  bool is_variable(const Memlet& memlet) const {
    return around_.is_register(memlet) && !pinned_.contains(memlet.container);
  }
  bool is_masked() const { return as_boolean(mask_) != true; }
  NodeMaker make() const { return {around_.names, *origin_}; }

  void visit(const NodePtr& node) {
    has_failed_ |= flat_.nodes.size() > kMostNodes;
    if (has_failed_ || as_boolean(mask_) == false) return;
    origin_ = node.get();
    if (!is_followed(*node)) {
      flat_.is_plain = false;
      loads_.clear();
      emit_masked(rewrite_tree(node, renamer()));
    } else if (node->as<Sequence>()) {
      visit_sequence(node);
    } else if (const auto* choice = node->as<IfElse>()) {
      visit_choice(node, *choice);
    } else if (const auto* let = node->as<Let>()) {
      const Value value = atom(let->value);
      if (const auto expr = as_expr(value)) indices_.insert_or_assign(let->symbol, *expr);
      symbols_.insert_or_assign(let->symbol, value);
    } else if (const auto* store = node->as<Store>()) {
      visit_store(*store);
    } else if (const auto* allocate = node->as<Allocate>()) {
      const bool is_new = locals_.insert(allocate->container).second;
      variables_.erase(allocate->container);
      if (is_new && pinned_.contains(allocate->container)) flat_.nodes.push_back(node);
    } else if (const auto* check = node->as<Check>()) {
      visit_check(check->condition, check->failure);
    } else if (const auto* raise = node->as<Raise>()) {
      visit_check(boolean(false), raise->failure);
    } else {
      jump(node->as<Break>() ? node->as<Break>()->target : node->as<Continue>()->target,
           node->as<Break>() != nullptr);
    }
  }

  void jump(NodeId target, bool is_break) {
    const auto found = waiting_.find(target);
    has_failed_ |= found == waiting_.end() || (is_break && target == loop_->id);
    if (!has_failed_) found->second = atom(found->second || std::exchange(mask_, boolean(false)));
  }

  void visit_sequence(const NodePtr& sequence) {
    const Value entered = mask_;
    const bool is_label = is_broken_from(sequence);
    if (is_label) waiting_.insert_or_assign(sequence->id, boolean(false));
    for (const NodePtr& child : nodes_of(sequence)) visit(child);
    if (!is_label) return;
    mask_ = analysis::effects_of(sequence).may_jump_out ? atom(mask_ || waiting_.at(sequence->id))
                                                        : entered;
  }

  void visit_choice(const NodePtr& node, const IfElse& choice) {
    if (const auto target = shared_target(node)) {
      // One plain store is faster than a masked one in each arm.
      const Memlet chosen{around_.names.container(target->container.dtype), {}};
      locals_.insert(chosen.container);
      const NodePtr choosing = with_last_target(node, chosen);
      visit_choice(choosing, *choosing->as<IfElse>());
      origin_ = node.get();
      return visit_store({*target, load(chosen), std::nullopt});
    }
    const Value outer = mask_;
    const Value condition = atom(choice.condition);
    Value reached = boolean(false);
    bool has_jumps = false;
    for (const bool truth : {true, false}) {
      const Value entered = mask_ = atom(outer && (truth ? condition : !condition));
      visit(truth ? choice.then : choice.otherwise);
      has_jumps |= mask_ != entered;
      reached = reached || mask_;
    }
    origin_ = node.get();
    mask_ = has_jumps ? atom(reached) : outer;
  }

  static std::optional<Memlet> shared_target(const NodePtr& choice) {
    auto target = last_target(choice);
    if (!target || target->subscripts.empty()) return std::nullopt;
    const analysis::Effects effects = analysis::effects_of(choice);
    const bool can_wait = !effects.may_jump_out && !effects.defined.contains(target->container) &&
                          !uses_any(*target, analysis::symbols_defined_in(choice));
    return can_wait ? target : std::nullopt;
  }

  void visit_check(const Value& condition, Failure failure) {
    for (Value& value : failure.values) value = atom(value);
    const Value holds = atom(!mask_ || atom(condition));
    flat_.nodes.push_back(make()(Check{holds, std::move(failure)}));
    has_checks_ = true;
  }

  void visit_store(const Store& store) {
    const Memlet target = substitute(store.target, indices_);
    const Container container = target.container;
    if (is_variable(target)) return assign(target, atom(store.value));
    const bool has_identity = store.combine && around_.is_register(target) &&
                              (!is_complex(container.dtype) || store.combine == Op::Add);
    if (is_masked() && has_identity) {
      const Value neutral = identity(*store.combine, container.dtype);
      const Value term = atom(apply(Op::Select, {mask_, atom(store.value), neutral}));
      flat_.nodes.push_back(make().block(Store{target, term, store.combine}));
    } else {
      const Value value = store.combine ? with_product_shown(atom(store.value)) : atom(store.value);
      flat_.leans_on_checks |= has_checks_ && !exists(target);
      emit_masked(make().block(Store{target, value, store.combine}));
    }
    std::erase_if(loads_, [&](const Loaded& loaded) {
      return around_.may_overlap(loaded.source.container, {container});
    });
  }

  /// A sum fuses with the product that it adds only if they are in one block.
  Value with_product_shown(const Value& term) const {
    if (const Tasklet* product = flat_.tasklet(term, Op::Multiply))
      return apply(Op::Multiply, product->operands);
    const Tasklet* widened = flat_.tasklet(term, Op::Cast);
    return widened ? cast(with_product_shown(widened->operands[0]), term.dtype()) : term;
  }

  void assign(const Memlet& variable, const Value& value) {
    const Container container = variable.container;
    if (!locals_.contains(container) && !flat_.carried.contains(container)) {
      const Value before = current(variable);
      flat_.carried.emplace(container, FlatBody::Carried{before, before});
    }
    const auto old = variables_.find(container);
    variables_.insert_or_assign(
        container,
        old == variables_.end() ? value : atom(apply(Op::Select, {mask_, value, old->second})));
  }

  Value current(const Memlet& variable) {
    const Container container = variable.container;
    if (const auto found = variables_.find(container); found != variables_.end())
      return found->second;
    if (locals_.contains(container)) return cast(index(0), container.dtype);
    return variables_.emplace(container, define(load(variable))).first->second;
  }

  bool exists(const Memlet& memlet) const {
    return std::ranges::count(reached_, memlet) > 0 ||
           around_.surely_exists(memlet, in_use_.contains(memlet.container), facts_);
  }

  /// Whether `wider` is true wherever `mask` is.
  bool implies(const Value& mask, const Value& wider, int depth = 8) const {
    if (mask == wider || as_boolean(wider) == true) return true;
    const Tasklet* both = depth > 0 ? flat_.tasklet(mask, Op::And) : nullptr;
    return both && (implies(both->operands[0], wider, depth - 1) ||
                    implies(both->operands[1], wider, depth - 1));
  }

  Value read(const Memlet& source) {
    if (is_variable(source)) return current(source);
    for (const Loaded& loaded : loads_) {
      if (loaded.source == source && implies(mask_, loaded.mask)) return loaded.value;
    }
    const bool is_plain_first = !is_masked() && !has_checks_;
    if (is_plain_first) in_use_.insert(source.container);
    if (is_masked() && !exists(source)) {
      flat_.leans_on_checks |= has_checks_;
      const Memlet slot{around_.names.container(source.container.dtype), {}};
      flat_.nodes.push_back(make().block(Allocate{slot.container, {}, Placement::Register}));
      flat_.nodes.push_back(make().block(Store{slot, cast(index(0), slot.container.dtype), {}}));
      emit_masked(make().block(Store{slot, load(source), std::nullopt}));
      return loads_.emplace_back(Loaded{source, mask_, define(load(slot))}).value;
    }
    const Value value = define(load(source));
    if (!around_.surely_exists(source, in_use_.contains(source.container), facts_)) {
      flat_.unproved.insert(*as_symbol(value));
      flat_.leans_on_checks |= has_checks_ && !exists(source);
    }
    if (is_plain_first) reached_.push_back(source);
    return loads_.emplace_back(Loaded{source, boolean(true), value}).value;
  }

  Value compute(const Value& value) {
    if (const auto found = computed_.find(value); found != computed_.end()) return found->second;
    const Tasklet& tasklet = *value.as<Tasklet>();
    if (const Tasklet* twice =
            tasklet.op == Op::Not ? flat_.tasklet(tasklet.operands[0], Op::Not) : nullptr)
      return twice->operands[0];
    Value harmless = value;
    if (is_masked() && calls_math(value) && variation_.varies(value)) {
      // A vector function takes a slow path for a lane that is outside its domain.
      const Value usual = floating(tasklet.op == Op::Acosh ? 2 : 0.5, value.dtype());
      std::vector<Value> operands = tasklet.operands;
      operands[0] = atom(apply(Op::Select, {mask_, operands[0], usual}));
      harmless = with_operands(value, std::move(operands));
      if (const auto found = computed_.find(harmless); found != computed_.end())
        return found->second;
    }
    return computed_.emplace(harmless, define(harmless)).first->second;
  }

  /// An index expression may owe its 64 bits to a condition or a check that no longer guards it.
  bool may_have_wrapped(const Value& value) const {
    const auto* tasklet = value.as<Tasklet>();
    return tasklet && (is_masked() || has_checks_) &&
           std::ranges::any_of(tasklet->operands, [&](const Value& operand) {
             const auto expr = as_expr(operand);
             return expr && !expr->as_symbol() && !facts_.fits(*expr);
           });
  }

  Value define(const Value& value) {
    const Let let{around_.names.symbol(), value};
    flat_.nodes.push_back(make().block(let));
    if (!may_have_wrapped(value)) learn_from(facts_, *flat_.nodes.back());
    flat_.definitions.emplace(let.symbol, value);
    variation_.learn(let);
    if (is_masked()) flat_.speculated.insert(let.symbol);
    return use(let.symbol, value.dtype());
  }

  void emit_masked(const NodePtr& node) {
    flat_.nodes.push_back(
        is_masked() ? make()(IfElse{mask_, make().sequence({node}), make().sequence()}) : node);
  }

  Value renamed(const Value& value) const {
    const auto* used = value.as<Use>();
    const auto found = used ? symbols_.find(used->symbol) : symbols_.end();
    return found == symbols_.end() ? value : found->second;
  }

  Rewriter renamer() const {
    return {.expr = [this](Expr expr) { return substitute(expr, indices_); },
            .value = [this](const Value& value) { return renamed(value); }};
  }

  /// A literal, a symbol or an index expression for `root` as it is at this place.
  Value atom(const Value& root) {
    Rewriter rewriter = renamer();
    rewriter.value = [this](const Value& value) {
      if (const auto* source = value.as<Load>()) return read(source->source);
      return value.as<Tasklet>() ? compute_folded(value) : renamed(value);
    };
    return rewrite(root, rewriter);
  }

  /// Folding may have made operations of its own out of a `Select`.
  Value compute_folded(const Value& value) {
    std::vector<Value> operands = value.as<Tasklet>()->operands;
    for (Value& operand : operands) {
      if (operand.as<Tasklet>()) operand = compute_folded(operand);
    }
    const Value folded = with_operands(value, std::move(operands));
    return folded.as<Tasklet>() ? compute(folded) : folded;
  }

  struct Loaded {
    Memlet source;
    Value mask;
    Value value;
  };

  const NodePtr& loop_;
  Surroundings& around_;
  sym::Facts facts_;  ///< Those that hold whatever the masks and checks.
  Variation variation_;
  const Node* origin_;
  FlatBody flat_;
  Value mask_ = boolean(true);
  std::map<NodeId, Value> waiting_;  ///< Whether a jump to the end of that node was taken.
  sym::Substitution indices_;
  std::map<Symbol, Value> symbols_;
  std::map<Container, Value> variables_;
  std::set<Container> locals_;
  std::set<Container> pinned_;
  std::unordered_map<Value, Value> computed_;
  std::vector<Loaded> loads_;
  // What every iteration reads before it can fail.
  std::vector<Memlet> reached_;
  std::set<Container> in_use_;
  bool has_checks_ = false;
  bool has_failed_ = false;
};

}  // namespace

std::optional<FlatBody> flatten(const NodePtr& loop, const sym::Facts& facts,
                                Surroundings& around) try {
  return Flattener(loop, facts, around).run();
} catch (const sym::Overflow&) {
  return std::nullopt;
}

}  // namespace levada::transform
