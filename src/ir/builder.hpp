#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/program.hpp"
#include "symbolic/facts.hpp"

namespace levada::ir {

/// A sequence still being written, with the facts that hold at its end.
enum class Draft : std::uint32_t {};

/// Thrown after a failure that is certain has been written: no more code belongs on this path.
class PathEnded : public std::exception {};

/// Writes one function of a program. Nodes go to the end of the current draft.
///
/// Where parameters come with samples, the values they have in the call at hand, the
/// builder can bet that a condition which holds for the samples holds for later calls too. Each
/// bet becomes a precondition of the function, and the code is spared the test.
class Builder {
 public:
  /// Adds a function to `program`, which must outlive the builder.
  Builder(Program& program, std::string name);
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Program& program();
  std::uint32_t function_index() const;
  void set_location(const std::string& file, std::uint32_t line);
  /// Completes the function. Holes are spliced, and so are labels that nothing breaks from.
  void finish();

  // Parameters may be added at any time, and are in scope in every draft.

  /// Only a `Float64` may have a sample.
  Value scalar_parameter(std::string name, DType dtype,
                         std::optional<double> sample = std::nullopt);
  /// Requires the parameter to lie in `range`.
  Expr index_parameter(std::string name, sym::Interval range, std::optional<std::int64_t> sample);
  /// The parameter is placed before the last `before_last` ones, which its layout may use.
  View array_parameter(std::string name, DType dtype, Layout layout, std::size_t before_last);
  void may_overlap(Container first, Container second);
  void require(const Value& precondition);

  // Questions.

  const sym::Facts& facts() const;
  /// Betting starts out off.
  void set_betting(bool allowed);
  /// Whether `condition` is proved, or has now been bet on. False means unknown.
  bool holds(const Value& condition);
  /// The value of `expr`, if it is a constant or depends on sampled parameters alone. The latter
  /// becomes a precondition, even where betting is off.
  std::optional<std::int64_t> pin(Expr expr);
  const Layout& layout(Container container) const;
  /// The node that defines a container, or null for a parameter.
  NodePtr definition(Container container) const;
  /// What runs just before this place, within the innermost loop. A hole counts as one node.
  std::vector<NodePtr> latest_nodes(std::size_t count) const;

  // Blocks and checks.

  /// `value` as it is now, in a form that is cheap to use many times.
  Value let(const Value& value);
  /// A `Bool` or integer value as an index expression. A `UInt64` wraps.
  Expr let_index(const Value& value);
  /// A new symbol for `expr`, however simple that is.
  Expr name_index(Expr expr);
  void store(Memlet target, Value value, std::optional<Op> combine = std::nullopt);
  /// A new `Register`.
  Memlet variable(DType dtype);
  View allocate(DType dtype, Layout layout);
  View alias(DType dtype, Layout layout, Memlet source);
  View open(DType dtype, Layout layout, Memlet reference);
  /// Writes any node, and learns from it.
  void emit(Node::Kind kind);
  /// Records what the front end knows to be true here. Passes do not see it.
  void assume(const Value& condition);
  /// Writes a `Check` for as much of `condition` as does not hold. Throws `PathEnded` if it is
  /// surely false.
  void check(const Value& condition, Failure failure);
  /// Writes a `Raise` and throws `PathEnded`.
  [[noreturn]] void fail(Failure failure);

  // Nests written by a callback. If it throws, the builder first returns to the outer draft; a
  // `PathEnded` stops there.

  using NestBody = std::function<void(const std::vector<Expr>& indices)>;
  using LoopBody = std::function<void(Expr index)>;
  /// A `Map` from zero for each extent, nested as in `order` (outermost first). `indices` follow
  /// `extents`. An extent of 1 needs no loop.
  void map_nest(const std::vector<Expr>& extents, const std::vector<int>& order,
                const NestBody& body);
  void map_loop(Expr begin, Expr end, const LoopBody& body);
  void for_loop(Expr begin, Expr end, const LoopBody& body);
  void reduce_loop(Expr begin, Expr end, std::vector<Accumulator> accumulators,
                   const LoopBody& body);
  void if_else(const Value& condition, const std::function<void()>& then,
               const std::function<void()>& otherwise = nullptr);

  // Control written piece by piece. Each call adds a node to the current draft, which stays
  // current.

  struct Opened {
    Draft body;
    NodeId id;
    Expr index;  ///< Of a counted loop.
  };
  Draft current() const;
  void resume(Draft draft);
  /// A place for nodes that are written later. What they define is in scope after the hole.
  Draft hole();
  /// Discards everything in a draft, and what was learned there.
  void clear(Draft draft);
  std::pair<Draft, Draft> open_if(const Value& condition);
  Opened open_for(Expr begin, Expr end);
  Opened open_map(Expr begin, Expr end, Schedule schedule = {});
  Opened open_reduce(Expr begin, Expr end, std::vector<Accumulator> accumulators);
  Opened open_while();
  /// A `Sequence` to break from.
  Opened open_label();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace levada::ir
