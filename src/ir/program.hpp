#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ir/node.hpp"

namespace levada::ir {

struct ScalarParameter {
  Symbol symbol;
  DType dtype;
};

/// What of an array optimized code may touch, beyond the elements that the program touches as it is
/// written. In C, the others may be unmapped, or in use by another thread.
enum class Reach : std::uint8_t {
  Whole,      ///< Any element may be read, and written with the value that it has.
  Readable,   ///< Any element may be read.
  AsWritten,  ///< None.
};

/// Its layout may use any scalar parameter of the function, earlier or later.
struct ArrayParameter {
  Container container;
  Layout layout;
  Reach reach = Reach::Whole;
};

enum class Role : std::uint8_t {
  Data,
  Routine,  ///< The address of a C function, which a host can find from the parameter's name.
  Handle,   ///< It is or holds an address that means nothing in another process.
};

struct Parameter {
  std::string name;  ///< For people. It never reaches generated code.
  std::variant<ScalarParameter, ArrayParameter> kind;
  Role role = Role::Data;
};

struct Function {
  std::string name;
  std::vector<Parameter> parameters;
  /// The pairs of array parameters that may share memory. No others do, where either is written.
  std::vector<std::pair<Container, Container>> overlaps;
  /// Conditions on the scalar parameters that the body relies on. The entry function tests them in
  /// order, and declines the call before any effect if one is false. Callers of others ensure them.
  std::vector<Value> preconditions;
  /// A `Sequence` that does not fall through.
  NodePtr body;
};

/// The source of ids. Symbols and containers count up together, so a lower id is an older name.
struct Names {
  std::uint32_t next_name = 0;
  std::uint32_t next_node = 0;

  Symbol symbol() { return Symbol{next_name++}; }
  Container container(DType dtype) { return {next_name++, dtype}; }
  NodeId node() { return NodeId{next_node++}; }
};

/// How a result is put together from the operands of a `Return`, which it takes in order.
struct Form {
  enum class Kind : std::uint8_t {
    Scalar,   ///< A value.
    Array,    ///< Its first element, its extents, and its strides.
    Arrays,   ///< A list: its references, `Int64` rows of extents and strides, and its length.
    Tuple,    ///< Those of the items.
    List,     ///< Likewise.
    Choice,   ///< An `Int64` that picks one of the items, and then those of all.
    Literal,  ///< None.
    Object,   ///< Those of the items, from which only the front end could make the result.
  };
  Kind kind;
  DType dtype = DType::Float64;
  std::size_t rank = 0;
  std::vector<Form> items = {};
  std::string literal = {};  ///< In JSON: null, a truth value, a number or a string.

  bool is_numeric() const { return kind <= Kind::Arrays; }
};

struct Program {
  /// The first is the entry. A front end follows each of its arrays with `Int64` parameters for the
  /// extents, and then for the strides.
  std::vector<Function> functions;
  std::vector<std::string> files;
  Names names;
  std::vector<Form> forms = {};  ///< By `Return::form` of the entry. Empty if they are not known.
};

}  // namespace levada::ir
