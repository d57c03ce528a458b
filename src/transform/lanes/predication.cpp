#include "transform/lanes/predication.hpp"

#include <algorithm>
#include <utility>

#include "ir/walk.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

Container as_variable(Symbol symbol, DType dtype) {
  return {static_cast<std::uint32_t>(symbol), dtype};
}

Value choose(const Value& condition, const Value& then, const Value& otherwise) {
  return apply(Op::Select, {condition, then, otherwise});
}

/// The test for a sum or difference that wraps, by signs, which vectors can do.
Value by_signs(const Value& value) {
  const Tasklet* sum = as_tasklet(value, Op::AddOverflows);
  const Tasklet* test = sum ? sum : as_tasklet(value, Op::SubtractOverflows);
  if (!test) return value;
  const Value& left = test->operands[0];
  const Value& right = test->operands[1];
  const Value result = apply(sum ? Op::Add : Op::Subtract, {left, right});
  const Value signs = apply(
      Op::And, {apply(Op::Xor, {left, result}), apply(Op::Xor, {right, sum ? result : left})});
  return apply(Op::Less, {signs, index(0)});
}

bool is_scalar(const Tasklet& tasklet) {
  const DType dtype = tasklet.operands.front().dtype();
  const Value& last = tasklet.operands.back();
  switch (tasklet.op) {
    case Op::FloorDivide:
    case Op::Remainder:
    case Op::Fmod:
      return !is_integer(dtype) || !is_literal(last);
    case Op::Power:
      return is_complex(dtype) ? last != floating(2.0, dtype)
                               : is_integer(dtype) && !is_literal(last);
    case Op::Gcd:
    case Op::MultiplyOverflows:
    case Op::Gamma:
    case Op::LogGamma:
    case Op::NextAfter:
      return true;
    default:
      return is_complex(dtype) && tasklet.op >= Op::Sqrt;
  }
}

}  // namespace

DType lane_type(DType dtype) {
  if (dtype == DType::Bool) return DType::Float64;
  return is_integer(dtype) && size_in_bytes(dtype) < 4 ? DType::Int64 : dtype;
}

bool is_predicable(const Node& node) {
  if (const auto* allocate = node.as<Allocate>()) {
    return allocate->placement == Placement::Register &&
           allocate->container.dtype != DType::Reference;
  }
  return node.as<Let>() || node.as<Store>() || node.as<Sequence>() || node.as<IfElse>() ||
         node.as<Break>() || node.as<Continue>() || node.as<Check>() || node.as<Raise>();
}

bool has_scalar_operation(const Node& node) {
  bool found = false;
  for_each_value(node, [&](const Value& value) {
    found |= value.as<Tasklet>() && is_scalar(*value.as<Tasklet>());
  });
  return found;
}

Predicator::Predicator(Setup setup, Names& names, const Node& origin)
    : setup_(std::move(setup)),
      names_(names),
      make_(names, origin),
      state_(names.container(DType::Int64)),
      is_running_(names.container(DType::Bool)),
      first_own_symbol_(names.symbol()),
      private_{state_} {
  homes_of(state_);
}

Value Predicator::named(const Value& value) {
  if (!value.as<Tasklet>() && !value.as<Load>()) return value;
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  const Symbol symbol = names_.symbol();
  blocks_.push_back(make_.block(Let{symbol, value}));
  return known_.emplace(value, use(symbol, value.dtype())).first->second;
}

void Predicator::forget_loads() {
  std::erase_if(known_, [](const auto& entry) { return entry.first->reads_memory; });
}

Predicator::Variable Predicator::new_variable(DType dtype) {
  return *private_.insert(names_.container(dtype)).first;
}

const std::vector<Memlet>& Predicator::homes_of(Variable variable) {
  std::vector<Memlet>& homes = homes_[variable];
  if (!homes.empty()) return homes;
  if (!private_.contains(variable)) return homes = {{variable, {}}};
  const DType dtype = variable.dtype;
  for (int part = 0; part < (is_complex(dtype) ? 2 : 1); ++part) {
    const Container array = names_.container(real_part(lane_type(dtype)));
    allocations_.push_back(
        make_.block(Allocate{array, dense_layout({setup_.width}), Placement::Stack}));
    homes.push_back({array, {setup_.lane}});
  }
  return homes;
}

Value Predicator::at_home(Variable variable) {
  const std::vector<Memlet>& homes = homes_of(variable);
  return homes.size() == 1 ? cast(load(homes[0]), variable.dtype)
                           : apply(Op::MakeComplex, {load(homes[0]), load(homes[1])});
}

void Predicator::put_at_home(Variable variable, const Value& value, std::vector<NodePtr>& blocks) {
  const std::vector<Memlet>& homes = homes_of(variable);
  for (std::size_t part = 0; part < homes.size(); ++part) {
    const Value stored = homes.size() == 1 ? cast(value, homes[0].container.dtype)
                                           : apply(part == 0 ? Op::Real : Op::Imag, {value});
    blocks.push_back(make_.block(Store{homes[part], stored, std::nullopt}));
  }
}

Value Predicator::read(Variable variable) {
  for (const auto* known : {&written_, &loaded_}) {
    if (const auto found = known->find(variable); found != known->end()) return found->second;
  }
  if (undefined_.contains(variable)) return cast(index(0), variable.dtype);
  if (variable == is_running_) {
    if (!setup_.has_jumps && !setup_.has_failures) return boolean(true);
    const Value is_zero = named_early(apply(Op::Equal, {at_home(state_), index(0)}));
    return loaded_.emplace(variable, is_zero).first->second;
  }
  const Value value = at_home(variable);
  return loaded_.emplace(variable, private_.contains(variable) ? named_early(value) : named(value))
      .first->second;
}

void Predicator::assign(Variable variable, const Value& value) {
  written_.insert_or_assign(variable, named(value));
}

void Predicator::assume_running() {
  loaded_.insert_or_assign(state_, index(0));
  loaded_.insert_or_assign(is_running_, boolean(true));
}

Expr Predicator::translate(Expr expr) {
  sym::Substitution replacements;
  for (const Symbol symbol : expr.symbols()) {
    const Variable variable = as_variable(symbol, DType::Int64);
    if (private_.contains(variable)) replacements.emplace(symbol, as_expr(read(variable)).value());
  }
  return substitute(expr, replacements);
}

Value Predicator::translate(const Value& value, const Facts& facts) {
  const auto translate_part = [&](const Value& part) {
    if (const auto* used = part.as<Use>()) {
      const Variable variable = as_variable(used->symbol, part.dtype());
      return private_.contains(variable) ? read(variable) : part;
    }
    const auto* access = part.as<Load>();
    if (!access) return by_signs(part);
    const Memlet& source = access->source;
    return setup_.registers.contains(source.container) ? read(source.container)
                                                       : load_element(source, facts);
  };
  return rewrite(value,
                 {.expr = [&](Expr expr) { return translate(expr); }, .value = translate_part});
}

bool Predicator::is_in_bounds(const Memlet& element, const Facts& facts) const {
  const auto layout = setup_.layouts.find(element.container);
  if (layout == setup_.layouts.end()) return false;
  for (std::size_t axis = 0; axis < element.subscripts.size(); ++axis) {
    const Expr subscript = element.subscripts[axis];
    if (!facts.fits(subscript) || !facts.proves_nonnegative(subscript) ||
        !facts.proves_less(subscript, layout->second.shape[axis]))
      return false;
  }
  return true;
}

Value Predicator::load_unguarded(const Memlet& element) {
  const Value value = load(element);
  bool is_late = has_stored_;
  for_each_symbol(value, [&](Symbol symbol) { is_late |= first_own_symbol_ <= symbol; });
  return is_late ? named(value) : named_early(value);
}

Value Predicator::named_early(const Value& value) {
  auto known = std::ranges::find(early_loads_, value,
                                 [](const NodePtr& block) { return block->as<Let>()->value; });
  if (known == early_loads_.end())
    known = early_loads_.insert(known, make_.block(Let{names_.symbol(), value}));
  return use((*known)->as<Let>()->symbol, value.dtype());
}

Value Predicator::load_element(const Memlet& element, const Facts& facts) {
  const Value is_wanted = path_ && read(is_running_);
  if (as_boolean(is_wanted) == true || is_in_bounds(element, facts)) return load_unguarded(element);
  const Memlet found{names_.container(element.container.dtype), {}};
  blocks_.push_back(make_.block(Allocate{found.container, {}, Placement::Register}));
  const NodePtr fetch = make_.block(Store{found, load(element), std::nullopt});
  blocks_.push_back(make_(IfElse{is_wanted, make_.sequence({fetch}), make_.sequence()}));
  return named(load(found));
}

Value Predicator::write_mask() { return setup_.has_jumps ? read(is_running_) : boolean(true); }

void Predicator::add_store(const Store& store, const Facts& facts) {
  Value value = translate(store.value, facts);
  const Container container = store.target.container;
  if (setup_.registers.contains(container)) {
    if (store.combine && !private_.contains(container) && !written_.contains(container)) {
      // It may be an accumulator, which nothing may read.
      value = choose(path_ && write_mask(), value, identity(*store.combine, container.dtype));
      blocks_.push_back(make_.block(Store{store.target, named(value), store.combine}));
      loaded_.erase(container);
      forget_loads();
      return;
    }
    if (store.combine) value = apply(*store.combine, {read(container), value});
    const Value mask = write_mask();
    const bool is_first = undefined_.contains(container) && !written_.contains(container);
    const bool keeps_nothing = is_first || as_boolean(mask) == true;
    return assign(container, keeps_nothing ? value : choose(mask, value, read(container)));
  }

  Memlet target = store.target;
  for (Expr& subscript : target.subscripts) subscript = translate(subscript);
  const Value is_running = read(is_running_);
  const bool is_safe = as_boolean(path_ && is_running) == true || is_in_bounds(target, facts);
  Value mask = path_ && (is_safe ? write_mask() : is_running);
  if (as_boolean(mask) != true && is_safe && !store.combine &&
      setup_.blendable.contains(container)) {
    value = choose(std::exchange(mask, boolean(true)), value, load_unguarded(target));
  }
  has_stored_ = true;
  forget_loads();
  if (!store.combine) value = named(value);
  if (!store.combine && as_boolean(mask) == true) known_.emplace(load(target), value);
  const NodePtr block = make_.block(Store{target, value, store.combine});
  blocks_.push_back(as_boolean(mask) == true
                        ? block
                        : make_(IfElse{mask, make_.sequence({block}), make_.sequence()}));
}

void Predicator::add_choice(const IfElse& choice, const Facts& facts) {
  const Value condition = named(translate(choice.condition, facts));
  if (const auto known = as_boolean(condition)) {
    return add(*known ? choice.then : choice.otherwise, facts);
  }
  const Value path = path_;
  auto before = written_;
  path_ = named(path && condition);
  add(choice.then, facts);
  const auto then = std::exchange(written_, std::move(before));
  path_ = named(path && !condition);
  add(choice.otherwise, facts);
  path_ = path;

  const auto otherwise = std::exchange(written_, {});
  auto merged = then;
  merged.insert(otherwise.begin(), otherwise.end());
  for (auto& [variable, value] : merged) {
    if (undefined_.contains(variable) && then.contains(variable) != otherwise.contains(variable))
      continue;
    const Value first = then.contains(variable) ? then.at(variable) : read(variable);
    const Value second = otherwise.contains(variable) ? otherwise.at(variable) : read(variable);
    value = named(choose(condition, first, second));
  }
  written_ = std::move(merged);
}

void Predicator::add_sequence(const NodePtr& sequence, const Facts& facts) {
  const Labels labels = open_labels(sequence->id);
  for (const NodePtr& child : nodes_of(sequence)) add(child, facts);
  if (is_broken_from(sequence)) resume(labels.after);
  for (const NodePtr& child : nodes_of(sequence)) {
    if (const auto* let = child->as<Let>())
      written_.erase(as_variable(let->symbol, let->value.dtype()));
    if (const auto* allocate = child->as<Allocate>()) written_.erase(allocate->container);
  }
}

void Predicator::stop_if(const Value& condition, std::int64_t code) {
  const Value is_running = read(is_running_);
  assign(state_, choose(is_running && condition, index(code), read(state_)));
  assign(is_running_, is_running && !condition);
}

void Predicator::add_failure(const NodePtr& node, const Value& holds, const Failure& failure,
                             const Facts& facts) {
  const Value fails = named(!translate(holds, facts));
  Failed failed{node, failure, new_code(), {}};
  for (const Value& value : failure.values) {
    const Value shown = translate(value, facts);
    const Variable kept = failed.values.emplace_back(new_variable(value.dtype()));
    assign(kept, choose(read(is_running_), shown, read(kept)));
  }
  stop_if(fails, failed.code);
  failures_.push_back(std::move(failed));
}

void Predicator::add(const NodePtr& node, const Facts& facts) {
  if (const auto* let = node->as<Let>()) {
    const Value value = translate(let->value, facts);
    assign(*private_.insert(as_variable(let->symbol, value.dtype())).first, value);
  } else if (const auto* allocate = node->as<Allocate>()) {
    private_.insert(allocate->container);
    undefined_.insert(allocate->container);
    written_.erase(allocate->container);
  } else if (const auto* store = node->as<Store>()) {
    add_store(*store, facts);
  } else if (const auto* choice = node->as<IfElse>()) {
    add_choice(*choice, facts);
  } else if (const auto* check = node->as<Check>()) {
    add_failure(node, check->condition, check->failure, facts);
  } else if (const auto* raise = node->as<Raise>()) {
    add_failure(node, boolean(false), raise->failure, facts);
  } else if (const auto* leave = node->as<Break>()) {
    stop_if(boolean(true), labels_.at(leave->target).after);
  } else if (const auto* skip = node->as<Continue>()) {
    stop_if(boolean(true), labels_.at(skip->target).next);
  } else {
    add_sequence(node, facts);
  }
}

Predicator::Labels Predicator::open_labels(NodeId target) {
  return labels_[target] = {new_code(), new_code()};
}

void Predicator::wait_if(const Value& condition, std::int64_t code, const Facts& facts) {
  stop_if(named(translate(condition, facts)), code);
}

void Predicator::resume(std::int64_t code) {
  const Value state = read(state_);
  const Value waits = named(apply(Op::Equal, {state, index(code)}));
  assign(is_running_, read(is_running_) || waits);
  assign(state_, choose(waits, index(0), state));
}

std::vector<NodePtr> Predicator::take_stretch() {
  written_.erase(is_running_);
  for (const auto& [variable, value] : written_) {
    if (private_.contains(variable)) {
      put_at_home(variable, named(cast(value, lane_type(variable.dtype))), blocks_);
    } else {
      put_at_home(variable, value, blocks_);
    }
  }
  // Stores go last where they can, for the same reason as loads go first.
  const auto last_read = std::find_if(blocks_.rbegin(), blocks_.rend(), [](const NodePtr& block) {
    return block->as<Let>() && block->as<Let>()->value->reads_memory;
  });
  std::stable_partition(last_read.base(), blocks_.end(),
                        [](const NodePtr& block) { return block->as<Let>() != nullptr; });
  written_.clear();
  loaded_.clear();
  undefined_.clear();
  has_stored_ = false;
  known_.clear();
  blocks_.insert(blocks_.begin(), early_loads_.begin(), early_loads_.end());
  early_loads_.clear();
  return std::exchange(blocks_, {});
}

std::vector<NodePtr> Predicator::failure_checks() {
  std::vector<NodePtr> checks;
  for (const Failed& failed : failures_) {
    Failure failure{failed.failure.kind, failed.failure.message, {}};
    for (const Variable kept : failed.values) failure.values.push_back(at_home(kept));
    const Value holds = apply(Op::NotEqual, {at_home(state_), index(failed.code)});
    checks.push_back(with_kind(*failed.node, Check{holds, std::move(failure)}));
  }
  return checks;
}

}  // namespace levada::transform
