#include "lift/writer.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "lift/conditions.hpp"
#include "lift/polynomials.hpp"
#include "lift/wrapping.hpp"

namespace levada::lift {

using namespace ir;

bool Frame::holds(const Memlet& place, const Value& value) const {
  const auto is_same = [&](Expr left, Expr right) {
    return left == right || scope.facts().proves_equal(left, right);
  };
  return std::ranges::any_of(held, [&](const Held& known) {
    return known.place.container == place.container && known.value == value &&
           std::ranges::equal(known.place.subscripts, place.subscripts, is_same);
  });
}

namespace {

bool may_be_zero(Expr gap, const Scope& scope) {
  if (const auto number = gap.as_constant()) return *number == 0;
  // Time levels are picked by a remainder, which has few cases.
  constexpr std::int64_t kMostLevels = 4;
  for (const sym::Term& term : gap.size() < 40 ? gap.terms() : std::span<const sym::Term>{}) {
    for (const sym::Atom& atom : term.factors) {
      const std::int64_t levels =
          atom.kind == sym::AtomKind::Mod ? atom.operands[1].as_constant().value_or(0) : 0;
      const auto parts =
          0 < levels && levels <= kMostLevels ? as_linear_in(gap, atom) : std::nullopt;
      if (!parts) continue;
      for (std::int64_t level = 0; level < levels; ++level)
        if (may_be_zero(parts->slope * level + parts->rest, scope)) return true;
      return false;
    }
  }
  return !scope.proves(gap - 1) && !scope.proves(-gap - 1);
}

}  // namespace

bool may_coincide(const Memlet& first, const Memlet& second, const Scope& scope) {
  const auto may_equal = [&](Expr left, Expr right) { return may_be_zero(left - right, scope); };
  return first.container == second.container &&
         std::ranges::equal(first.subscripts, second.subscripts, may_equal);
}

Writer::Writer(Sketch& sketch) : sketch_(sketch) { frames_.push_back({Scope(sketch.bets), {}, 0}); }

void Writer::open() {
  scope().facts();  // So that the copies need not each learn the same bets.
  frames_.push_back({scope(), frame().held, sketch_.names.next_name});
}

Frame Writer::close() {
  Frame closed = std::move(frames_.back());
  frames_.pop_back();
  return closed;
}

void Writer::splice(Frame inner) {
  Frame& outer = frame();
  outer.scope = std::move(inner.scope);
  outer.held = std::move(inner.held);
  outer.nodes.insert(outer.nodes.end(), inner.nodes.begin(), inner.nodes.end());
  for (const auto& [key, later] : inner.bindings) {
    Binding& known = outer.bindings[key];
    if (later.value) known.value = later.value;
    if (later.address) known.address = later.address;
    for (const auto form : {&Binding::congruent, &Binding::as_signed, &Binding::as_unsigned})
      if (later.*form) known.*form = later.*form;
  }
}

bool Writer::predates(const Value& value, std::uint32_t first_name) const {
  bool is_older = true;
  for_each_symbol(value, [&](Symbol symbol) {
    is_older = is_older && (static_cast<std::uint32_t>(symbol) < first_name ||
                            std::ranges::count(sketch_.inputs, symbol, &Input::symbol) != 0);
  });
  return is_older;
}

bool Writer::predates(const Memlet& place, std::uint32_t first_name) const {
  const Base* base = sketch_.base_of(place.container);
  const Container defined = base ? base->placeholder : place.container;
  const bool is_allocated = !base || base->kind == Base::Kind::Local;
  return (!is_allocated || defined.id < first_name) && predates(load(place), first_name);
}

NodePtr Writer::make(Node::Kind kind) {
  return make_node(sketch_.names.node(), location, std::move(kind));
}

void Writer::add(NodePtr node) {
  frame().scope.learn_from(*node);
  frame().nodes.push_back(std::move(node));
}

void Writer::emit_if(const Value& condition, std::vector<NodePtr> then,
                     std::vector<NodePtr> otherwise) {
  if (then.empty() && otherwise.empty()) return;
  if (then.empty()) return emit_if(!condition, std::move(otherwise));
  emit(IfElse{condition, make(Sequence{std::move(then)}), make(Sequence{std::move(otherwise)})});
}

std::set<Container> Writer::emit_loop(const NodePtr& loop) {
  std::set<Container> written = analysis::effects_of(loop).writes;
  std::erase_if(frame().held,
                [&](const Held& known) { return written.contains(known.place.container); });
  add(loop);
  return written;
}

Value Writer::let(const Value& value) {
  if (!value.as<Tasklet>() && !value.as<Load>()) return value;
  const Symbol symbol = sketch_.names.symbol();
  emit(Block{Let{symbol, value}});
  return use(symbol, value.dtype());
}

Expr Writer::let_index(const Value& value) { return *as_expr(let(cast(value, DType::Int64))); }

std::optional<Expr> Writer::choose(const Value& condition, Expr first, Expr second) {
  if (const auto plain = chosen(condition, first, second, scope())) return plain;
  if (!confirm_fit(first, 48, scope()) || !confirm_fit(second, 48, scope()) ||
      !scope().extreme(first - second, End::Low))
    return std::nullopt;
  // As a polynomial, it still splits into subscripts.
  return second + let_index(condition) * (first - second);
}

NodePtr Writer::allocation(const Memlet& variable) {
  return make(Block{Allocate{variable.container, {}, Placement::Register}});
}

Memlet Writer::element(const Address& address, DType dtype) {
  for (const auto& [container, base] : sketch_.memory)
    if (base == address.base && container.dtype == dtype) return {container, address.offsets};
  const Container container = sketch_.names.container(dtype);
  sketch_.memory.emplace(container, address.base);
  return {container, address.offsets};
}

Value Writer::read(const Memlet& place, DType dtype) {
  Value value = let(cast(load(place), dtype));
  if (dtype == DType::Int64) reads_.push_back(frame().nodes.back());
  hold(place, cast(value, place.container.dtype));
  return value;
}

std::optional<Expr> Writer::index_in(const Memlet& place) const {
  for (const NodePtr& node : reads_) {
    const Let& let = *node->as<Let>();
    if (let.value == cast(load(place), DType::Int64) &&
        frames_.back().holds(place, cast(index(let.symbol), place.container.dtype)))
      return let.symbol;
  }
  return std::nullopt;
}

void Writer::write(const Memlet& place, const Value& value) {
  emit(Block{Store{place, value, std::nullopt}});
  forget(place);
  hold(place, value);
}

void Writer::assign(const std::vector<Held>& wanted) {
  std::vector<std::pair<Value, std::vector<NodePtr>>> branches;
  for (const auto& [place, value] : wanted) {
    if (frame().holds(place, value)) continue;
    const Tasklet* choice = as_tasklet(value, Op::Select);
    const bool keeps_if_false = choice && frame().holds(place, choice->operands[2]);
    if (!keeps_if_false && !(choice && frame().holds(place, choice->operands[1]))) {
      write(place, value);
      continue;
    }
    const Value condition = keeps_if_false ? choice->operands[0] : !choice->operands[0];
    auto branch = std::ranges::find(branches, condition, &decltype(branches)::value_type::first);
    if (branch == branches.end()) branch = branches.insert(branch, {condition, {}});
    branch->second.push_back(
        make(Block{Store{place, choice->operands[keeps_if_false ? 1 : 2], std::nullopt}}));
    forget(place);
    hold(place, value);
  }
  for (auto& [condition, stores] : branches) emit_if(condition, std::move(stores));
}

void Writer::hold(const Memlet& place, const Value& value) {
  constexpr std::size_t kMostHeld = 96;
  std::vector<Held>& held = frame().held;
  if (held.size() == kMostHeld) {
    const auto is_element = [](const Held& known) { return !known.place.subscripts.empty(); };
    const auto oldest = std::ranges::find_if(held, is_element);
    held.erase(oldest == held.end() ? held.begin() : oldest);
  }
  held.push_back({place, value});
}

void Writer::forget(const Memlet& place) {
  std::erase_if(frame().held,
                [&](const Held& known) { return may_coincide(known.place, place, scope()); });
}

}  // namespace levada::lift
