#include "ir/builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <unordered_map>
#include <unordered_set>

#include "ir/bets.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "support/error.hpp"
#include "support/overloaded.hpp"

namespace levada::ir {
namespace {

/// An `Index` with more nodes than this gets a symbol from `let`.
constexpr std::size_t kLargestInlineIndex = 24;

/// A name would hide what such a comparison says from the facts.
bool is_index_test(const Value& value) {
  const auto* tasklet = value.as<Tasklet>();
  if (tasklet == nullptr || !is_comparison(tasklet->op)) return false;
  return std::ranges::all_of(tasklet->operands, [](const Value& operand) {
    const auto expr = as_expr(operand);
    return expr && expr->size() <= kLargestInlineIndex;
  });
}

/// Parameters are never declared in these facts: that way they count as the earliest symbols,
/// however late they are added. Their ranges arrive as preconditions.
struct Knowledge {
  sym::Facts facts;
  std::size_t preconditions = 0;  ///< How many of the function's the facts include.
};

/// A draft within a draft: a hole, or a label.
struct Inset {
  Draft draft;
};

/// A control node whose children, null so far, are to be made from `bodies`.
struct Nest {
  NodePtr shell;
  std::vector<Draft> bodies;
};

using Item = std::variant<NodePtr, Inset, Nest>;

struct Page {
  NodeId id;
  Location location;
  Knowledge at_start;
  Knowledge at_end;
  std::vector<Item> items;
  /// For a draft that is no loop's body: the one that holds it, and its place among those items.
  std::optional<std::pair<Draft, std::size_t>> holder = std::nullopt;
  /// The graphs that have a symbol already, so that equal computations stay equal values.
  std::unordered_map<Value, Value> named{};
  bool is_in_loop = true;
};

void expect_condition(const Value& value) {
  if (value.dtype() == DType::Bool) return;
  throw InternalError(fmt::format("a condition must be a bool, not {}", name(value.dtype())));
}

}  // namespace

struct Builder::State {
  Program& program;
  std::uint32_t function_index;
  Location location{};
  std::deque<Page> pages{};
  Draft current{};
  Bets bets{};
  bool betting = false;
  std::unordered_map<std::uint32_t, Layout> layouts{};
  std::unordered_map<std::uint32_t, NodePtr> definitions{};
  std::unordered_set<NodeId> break_targets{};

  Function& function() { return program.functions[function_index]; }

  Page& page(Draft draft) {
    const auto place = static_cast<std::size_t>(draft);
    if (place >= pages.size()) throw InternalError(fmt::format("there is no draft {}", place));
    return pages[place];
  }

  /// The facts at the end of the current draft, with any precondition added since its last use.
  sym::Facts& facts() {
    Knowledge& known = page(current).at_end;
    for (; known.preconditions < bets.preconditions().size(); ++known.preconditions) {
      ir::assume(known.facts, bets.preconditions()[known.preconditions]);
    }
    return known.facts;
  }

  /// `start` must come from `facts()`.
  Draft new_draft(sym::Facts start) {
    const Knowledge known{std::move(start), bets.preconditions().size()};
    pages.push_back({program.names.node(), location, known, known, {}});
    return static_cast<Draft>(pages.size() - 1);
  }

  /// A draft for the next item of the current one, which runs it at most once.
  Draft held_draft(sym::Facts start) {
    const Draft draft = new_draft(std::move(start));
    page(draft).holder = {current, page(current).items.size()};
    page(draft).is_in_loop = page(current).is_in_loop;
    return draft;
  }

  NodePtr new_node(Node::Kind kind) {
    return make_node(program.names.node(), location, std::move(kind));
  }

  NodeId add_nest(Node::Kind shell, std::vector<Draft> bodies) {
    const NodePtr node = new_node(std::move(shell));
    page(current).items.emplace_back(Nest{node, std::move(bodies)});
    return node->id;
  }

  template <class Kind, class... Rest>
  Opened open_loop(Expr begin, Expr end, Rest... rest) {
    const Symbol counter = program.names.symbol();
    sym::Facts inside = facts();
    inside.declare_index(counter, begin, end);
    const Draft body = new_draft(std::move(inside));
    return {body, add_nest(Kind{{counter, begin, end, nullptr}, std::move(rest)...}, {body}),
            counter};
  }

  /// Runs `write` in `draft` and comes back.
  void write_in(Draft draft, const std::function<void()>& write) {
    struct Restore {
      Draft& slot;
      Draft outer;
      ~Restore() { slot = outer; }
    } restore{current, std::exchange(current, draft)};
    try {
      if (write) write();
    } catch (const PathEnded&) {
      // The failure is written, and the code around it goes on.
    }
  }

  bool surely_leaves(Draft draft) {
    const auto& items = page(draft).items;
    const NodePtr* last = items.empty() ? nullptr : std::get_if<NodePtr>(&items.back());
    return last != nullptr && !falls_through(*last);
  }

  void fill(const Opened& loop, const LoopBody& body) {
    write_in(loop.body, [&] { body(loop.index); });
  }

  /// Defines a container by an `Allocate`, `Alias` or `Open`.
  template <class Sink, class Last>
  View define(Builder& builder, DType dtype, const Layout& layout, Last last) {
    const Container container = program.names.container(dtype);
    builder.emit(Block{Sink{container, layout, std::move(last)}});
    return View::whole(container, layout.shape);
  }

  NodePtr to_sequence(Draft draft) {
    std::vector<NodePtr> nodes;
    append_nodes(draft, nodes);
    return make_node(page(draft).id, page(draft).location, Sequence{std::move(nodes)});
  }

  void append_nodes(Draft draft, std::vector<NodePtr>& nodes) {
    append_nodes(page(draft).items, nodes);
  }

  void append_nodes(std::span<const Item> items, std::vector<NodePtr>& nodes) {
    for (const Item& item : items) {
      match(
          item,
          [&](const NodePtr& node) {
            for_each_node(node, [&](const NodePtr& inner) {
              if (const auto* jump = inner->as<Break>()) break_targets.insert(jump->target);
            });
            nodes.push_back(node);
          },
          [&](const Nest& nest) {
            auto body = nest.bodies.begin();
            nodes.push_back(
                map_children(nest.shell, [&](const NodePtr&) { return to_sequence(*body++); }));
          },
          [&](const Inset& inset) {
            const auto start = std::ssize(nodes);
            append_nodes(inset.draft, nodes);
            const Page& label = page(inset.draft);
            if (!break_targets.contains(label.id)) return;
            Sequence inner{{nodes.begin() + start, nodes.end()}};
            nodes.resize(start);
            nodes.push_back(make_node(label.id, label.location, std::move(inner)));
          });
    }
  }
};

Builder::Builder(Program& program, std::string name)
    : state_(new State{program, static_cast<std::uint32_t>(program.functions.size())}) {
  program.functions.emplace_back().name = std::move(name);
  state_->page(state_->new_draft({})).is_in_loop = false;
}

Builder::~Builder() = default;

Program& Builder::program() { return state_->program; }
std::uint32_t Builder::function_index() const { return state_->function_index; }

void Builder::set_location(const std::string& file, std::uint32_t line) {
  std::vector<std::string>& files = program().files;
  const auto place = std::ranges::find(files, file) - files.begin();
  if (place == std::ssize(files)) files.push_back(file);
  state_->location = {static_cast<std::uint32_t>(place), line};
}

void Builder::finish() {
  state_->function().preconditions = state_->bets.preconditions();
  state_->function().body = state_->to_sequence(Draft{});
}

Value Builder::scalar_parameter(std::string name, DType dtype, std::optional<double> sample) {
  const Symbol symbol = program().names.symbol();
  const Value value = use(symbol, dtype);
  if (sample) state_->bets.add_real_sample(symbol, floating(*sample, dtype));
  state_->function().parameters.push_back({std::move(name), ScalarParameter{symbol, dtype}});
  return value;
}

Expr Builder::index_parameter(std::string name, sym::Interval range,
                              std::optional<std::int64_t> sample) {
  if (sample && (*sample < range.low || *sample > range.high)) {
    throw InternalError(fmt::format("the sample {} of {} is outside its range", *sample, name));
  }
  const Expr parameter = *as_expr(scalar_parameter(std::move(name), DType::Int64));
  const sym::Interval unbounded;
  if (range.low != unbounded.low) require(less_equal(range.low, parameter));
  if (range.high != unbounded.high) require(less_equal(parameter, range.high));
  if (sample) state_->bets.add_sample(*parameter.as_symbol(), *sample);
  return parameter;
}

View Builder::array_parameter(std::string name, DType dtype, Layout layout,
                              std::size_t before_last) {
  std::vector<Parameter>& parameters = state_->function().parameters;
  if (before_last > parameters.size()) {
    throw InternalError(fmt::format("{} cannot go before the last {} of {} parameters", name,
                                    before_last, parameters.size()));
  }
  const Container container = program().names.container(dtype);
  parameters.insert(parameters.end() - static_cast<std::ptrdiff_t>(before_last),
                    {std::move(name), ArrayParameter{container, layout}});
  return View::whole(container, (state_->layouts[container.id] = std::move(layout)).shape);
}

void Builder::may_overlap(Container first, Container second) {
  state_->function().overlaps.emplace_back(first, second);
}

void Builder::require(const Value& precondition) {
  expect_condition(precondition);
  state_->bets.require(precondition);
}

const sym::Facts& Builder::facts() const { return state_->facts(); }
void Builder::set_betting(bool allowed) { state_->betting = allowed; }

bool Builder::holds(const Value& condition) {
  expect_condition(condition);
  if (const auto decided = decide(condition, facts())) return *decided;
  return state_->betting && state_->bets.bet(condition, facts());
}

std::optional<std::int64_t> Builder::pin(Expr expr) {
  const Expr simple = facts().simplify(expr);
  if (const auto constant = simple.as_constant()) return constant;
  const auto pinned = state_->bets.pin(simple);
  return pinned ? pinned : state_->bets.pin(expr);
}

const Layout& Builder::layout(Container container) const {
  const auto found = state_->layouts.find(container.id);
  if (found == state_->layouts.end()) {
    throw InternalError(fmt::format("this function does not define c{}", container.id));
  }
  return found->second;
}

NodePtr Builder::definition(Container container) const {
  const auto found = state_->definitions.find(container.id);
  return found != state_->definitions.end() ? found->second : nullptr;
}

std::vector<NodePtr> Builder::latest_nodes(std::size_t count) const {
  std::vector<NodePtr> nodes;
  const Page* page = &state_->page(current());
  for (std::size_t end = page->items.size();;) {
    const std::size_t taken = std::min(count, end);
    std::vector<NodePtr> earlier;
    state_->append_nodes(std::span(page->items).first(end).last(taken), earlier);
    nodes.insert(nodes.begin(), earlier.begin(), earlier.end());
    count -= taken;
    if (count == 0 || !page->holder) break;
    end = page->holder->second;
    page = &state_->page(page->holder->first);
  }
  return nodes;
}

Value Builder::let(const Value& value) {
  if (value.as<Constant>() != nullptr || value.as<Use>() != nullptr) return value;
  if (const auto expr = as_expr(value); expr && expr->size() <= kLargestInlineIndex) return value;
  if (is_index_test(value)) return value;
  auto& named = state_->page(current()).named;
  if (const auto known = named.find(value); known != named.end()) return known->second;
  const Symbol symbol = program().names.symbol();
  emit(Block{Let{symbol, value}});
  if (!value->reads_memory) {
    named.emplace(value, use(symbol, value.dtype()));
    state_->bets.define(symbol, value);
  }
  return use(symbol, value.dtype());
}

Expr Builder::let_index(const Value& value) {
  if (!is_whole(value.dtype())) {
    throw InternalError(fmt::format("a {} cannot be an index", name(value.dtype())));
  }
  return *as_expr(let(cast(value, DType::Int64)));
}

Expr Builder::name_index(Expr expr) {
  const Symbol symbol = program().names.symbol();
  emit(Block{Let{symbol, index(expr)}});
  return symbol;
}

void Builder::store(Memlet target, Value value, std::optional<Op> combine) {
  if (value.dtype() != target.container.dtype) {
    throw InternalError(fmt::format("a {} cannot be stored in a container of {}",
                                    name(value.dtype()), name(target.container.dtype)));
  }
  emit(Block{Store{std::move(target), std::move(value), combine}});
}

Memlet Builder::variable(DType dtype) {
  return state_->define<Allocate>(*this, dtype, {}, Placement::Register).origin;
}

View Builder::allocate(DType dtype, Layout layout) {
  return state_->define<Allocate>(*this, dtype, layout, Placement::Heap);
}

View Builder::alias(DType dtype, Layout layout, Memlet source) {
  return state_->define<Alias>(*this, dtype, layout, std::move(source));
}

View Builder::open(DType dtype, Layout layout, Memlet reference) {
  return state_->define<Open>(*this, dtype, layout, std::move(reference));
}

void Builder::emit(Node::Kind kind) {
  const NodePtr node = state_->new_node(std::move(kind));
  if (const auto defined = definition_in(*node)) {
    state_->layouts[defined->container.id] = *defined->layout;
    state_->definitions[defined->container.id] = node;
  }
  learn_from(state_->facts(), *node);
  state_->page(current()).items.emplace_back(node);
}

void Builder::assume(const Value& condition) {
  expect_condition(condition);
  ir::assume(state_->facts(), condition);
}

void Builder::check(const Value& condition, Failure failure) {
  expect_condition(condition);
  std::vector<Value> open_parts;
  for (const Value& part : conjuncts(condition)) {
    const auto decided = decide(part, facts());
    if (decided == false) fail(std::move(failure));
    if (!decided) open_parts.push_back(part);
  }
  Value rest = boolean(true);
  for (const Value& part : open_parts) {
    // A loop that can fail is seldom parallel. Elsewhere a check costs no more than a precondition.
    const bool is_bet_on =
        state_->betting &&
        (state_->bets.bet(part, facts()) ||
         (state_->page(current()).is_in_loop && state_->bets.bet_on_formula(part)));
    if (!is_bet_on) rest = rest && part;
  }
  if (!is_literal(rest)) emit(Check{rest, std::move(failure)});
}

void Builder::fail(Failure failure) {
  emit(Raise{std::move(failure)});
  throw PathEnded();
}

void Builder::map_nest(const std::vector<Expr>& extents, const std::vector<int>& order,
                       const NestBody& body) {
  if (order.size() != extents.size()) throw InternalError("a nest's order must name each axis");
  std::vector<Expr> indices(extents.size());
  state_->write_in(current(), [&] {
    for (const int axis : order) {
      if (facts().simplify(extents.at(axis)) == 1) continue;
      const Opened loop = open_map(0, extents[axis]);
      indices[axis] = loop.index;
      resume(loop.body);
    }
    body(indices);
  });
}

void Builder::map_loop(Expr begin, Expr end, const LoopBody& body) {
  state_->fill(open_map(begin, end), body);
}

void Builder::for_loop(Expr begin, Expr end, const LoopBody& body) {
  state_->fill(open_for(begin, end), body);
}

void Builder::reduce_loop(Expr begin, Expr end, std::vector<Accumulator> accumulators,
                          const LoopBody& body) {
  state_->fill(open_reduce(begin, end, std::move(accumulators)), body);
}

void Builder::if_else(const Value& condition, const std::function<void()>& then,
                      const std::function<void()>& otherwise) {
  const auto [if_true, if_false] = open_if(condition);
  state_->write_in(if_true, then);
  state_->write_in(if_false, otherwise);
  const bool truth = state_->surely_leaves(if_false);
  if (truth != state_->surely_leaves(if_true)) ir::assume(state_->facts(), condition, truth);
}

Draft Builder::current() const { return state_->current; }

void Builder::resume(Draft draft) {
  state_->page(draft);
  state_->current = draft;
}

Draft Builder::hole() {
  const Draft draft = state_->held_draft(facts());
  state_->page(current()).items.emplace_back(Inset{draft});
  return draft;
}

void Builder::clear(Draft draft) {
  Page& page = state_->page(draft);
  page.items.clear();
  page.named.clear();
  page.at_end = page.at_start;
}

std::pair<Draft, Draft> Builder::open_if(const Value& condition) {
  expect_condition(condition);
  const auto branch = [&](bool truth) {
    sym::Facts inside = facts();
    ir::assume(inside, condition, truth);
    return state_->held_draft(std::move(inside));
  };
  const Draft then = branch(true);
  const Draft otherwise = branch(false);
  state_->add_nest(IfElse{condition, nullptr, nullptr}, {then, otherwise});
  return {then, otherwise};
}

Builder::Opened Builder::open_for(Expr begin, Expr end) {
  return state_->open_loop<For>(begin, end);
}

Builder::Opened Builder::open_map(Expr begin, Expr end, Schedule schedule) {
  return state_->open_loop<Map>(begin, end, std::move(schedule));
}

Builder::Opened Builder::open_reduce(Expr begin, Expr end, std::vector<Accumulator> accumulators) {
  return state_->open_loop<Reduce>(begin, end, std::move(accumulators), Schedule{});
}

Builder::Opened Builder::open_while() {
  const Draft body = state_->new_draft(facts());
  return {body, state_->add_nest(While{}, {body}), {}};
}

Builder::Opened Builder::open_label() {
  const Draft body = hole();
  return {body, state_->page(body).id, {}};
}

}  // namespace levada::ir
