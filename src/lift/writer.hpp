#pragma once

#include <deque>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "lift/sketch.hpp"

namespace levada::lift {

/// A register or an element, and a value that it has.
struct Held {
  ir::Memlet place;
  ir::Value value;
  bool operator==(const Held&) const = default;
};

/// The forms in which one of the front end's values has been needed.
struct Binding {
  std::optional<ir::Value> value;
  std::optional<Expr> congruent;  ///< Equal to it but for a multiple of 2 to its width.
  std::optional<Expr> as_signed;
  std::optional<Expr> as_unsigned;
  std::optional<Address> address;
};

/// A sequence that is being written.
struct Frame {
  Scope scope;
  std::vector<Held> held;
  std::uint32_t first_name;  ///< Older names were defined outside, and so were inputs.
  std::vector<ir::NodePtr> nodes = {};
  std::unordered_map<const void*, Binding> bindings = {};

  bool holds(const ir::Memlet& place, const ir::Value& value) const;
};

/// Whether two memlets of the sketch may be one element. The guard keeps containers apart.
bool may_coincide(const ir::Memlet& first, const ir::Memlet& second, const Scope& scope);

/// Writes the body of a sketch from the top down. No value that it hands out reads memory, so each
/// stays good for as long as its symbols are in scope.
class Writer {
 public:
  explicit Writer(Sketch& sketch);

  ir::Location location;

  Frame& frame() { return frames_.back(); }
  const Scope& scope() const { return frames_.back().scope; }
  /// Starts a frame inside the current one.
  void open();
  Frame close();
  void reopen(Frame closed) { frames_.push_back(std::move(closed)); }
  /// Goes on as if `inner` had been written here.
  void splice(Frame inner);

  Binding& binding(const void* key) { return frame().bindings[key]; }
  template <class T>
  std::optional<T> find(const void* key, std::optional<T> Binding::*form) const {
    for (auto outer = frames_.rbegin(); outer != frames_.rend(); ++outer) {
      const auto found = outer->bindings.find(key);
      if (found != outer->bindings.end() && found->second.*form) return found->second.*form;
    }
    return std::nullopt;
  }

  /// Whether it uses nothing that was defined since `first_name`.
  bool predates(const ir::Value& value, std::uint32_t first_name) const;
  bool predates(const ir::Memlet& place, std::uint32_t first_name) const;

  ir::NodePtr make(ir::Node::Kind kind);
  void add(ir::NodePtr node);
  void emit(ir::Node::Kind kind) { add(make(std::move(kind))); }
  void emit_if(const ir::Value& condition, std::vector<ir::NodePtr> then,
               std::vector<ir::NodePtr> otherwise = {});
  /// Adds a loop, and forgets what it may write. Gives that.
  std::set<ir::Container> emit_loop(const ir::NodePtr& loop);
  /// `value` as a symbol, unless it is as plain already.
  ir::Value let(const ir::Value& value);
  Expr let_index(const ir::Value& value);

  /// `condition ? first : second`, if that has a known range or a plain condition. Data may decide
  /// it.
  std::optional<Expr> choose(const ir::Value& condition, Expr first, Expr second);

  /// A register that is yet to be allocated.
  ir::Memlet new_register(ir::DType dtype) { return {sketch_.names.container(dtype), {}}; }
  ir::NodePtr allocation(const ir::Memlet& variable);
  ir::Memlet element(const Address& address, ir::DType dtype);

  /// A symbol of `dtype` for what is in `place` now.
  ir::Value read(const ir::Memlet& place, ir::DType dtype);
  ir::Value read(const ir::Memlet& place) { return read(place, place.container.dtype); }
  /// The symbol that `place` has been read into as an `Int64`, if it still has that value.
  std::optional<Expr> index_in(const ir::Memlet& place) const;
  void write(const ir::Memlet& place, const ir::Value& value);
  /// Brings registers up to date. A choice between the old value and another becomes a branch,
  /// which is how the optimizer knows sums and extremes.
  void assign(const std::vector<Held>& wanted);

 private:
  void hold(const ir::Memlet& place, const ir::Value& value);
  void forget(const ir::Memlet& place);

  Sketch& sketch_;
  std::deque<Frame> frames_;
  std::vector<ir::NodePtr> reads_;  ///< The `Let` of each index that has been read.
};

}  // namespace levada::lift
