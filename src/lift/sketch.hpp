#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "lift/scope.hpp"
#include "support/error.hpp"

namespace levada::lift {

/// A nest cannot be lifted. The message completes "loop left as it is: ".
class Unliftable : public Refusal {
 public:
  using Refusal::Refusal;
};

using BaseId = std::size_t;

/// What an address is counted from.
struct Base {
  enum class Kind : std::uint8_t {
    Fixed,  ///< A pointer that the guard knows.
    Row,    ///< Whichever pointer has been loaded from `table`.
    Local,  ///< Memory that the nest allocates.
    Turn,   ///< One of the pointers that the outermost loop swaps.
  };
  Kind kind;
  std::string name;
  BaseId table = 0;
  /// Of a `Local`: the bytes that an `Allocate` defines, in place of the arrays that it becomes.
  ir::Container placeholder = {};
  bool is_named_by_user = false;

  /// For a message.
  std::string mention() const { return is_named_by_user ? "`" + name + "`" : "an array"; }
};

struct Address {
  BaseId base;
  /// In bytes: the offset in each table on the way to a row, and last the offset from the base.
  std::vector<Expr> offsets;
  bool operator==(const Address&) const = default;
};

/// In iteration `k` of the outermost loop, `turns[i]` is `starts[(i + k) % n]`.
struct Rotation {
  std::vector<BaseId> turns;
  std::vector<Address> starts;
};

/// A number that the guard knows.
struct Input {
  Symbol symbol;
  ir::DType dtype;
  std::string name;
  ir::Role role = ir::Role::Data;
};

/// A nest as the front end finds it. Memory is not in arrays yet: there is a container for each
/// base and type, whose subscripts are the offsets of an `Address`.
struct Sketch {
  Sketch() = default;
  Sketch(const Sketch&) = delete;  // Scopes point at its bets.
  Sketch& operator=(const Sketch&) = delete;

  std::string name;
  std::vector<std::string> files;
  ir::Names names;
  ir::NodePtr body;
  ir::NodeId outermost = {};
  std::vector<std::vector<ir::DType>> results;  ///< The operands of each form of `Return`.

  std::vector<Input> inputs;
  Bets bets;
  std::vector<Base> bases;
  std::map<ir::Container, BaseId> memory;
  std::vector<Rotation> rotations;
  /// An `Int32` register. A store to it is what a call sets `errno` to, or zero if it leaves that.
  std::optional<ir::Container> errors;

  const Base* base_of(ir::Container container) const {
    const auto found = memory.find(container);
    return found == memory.end() ? nullptr : &bases[found->second];
  }
};

}  // namespace levada::lift
