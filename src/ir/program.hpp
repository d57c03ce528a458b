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

/// Its layout may use any scalar parameter of the function, earlier or later.
struct ArrayParameter {
  Container container;
  Layout layout;
};

struct Parameter {
  std::string name;  ///< For people. It never reaches generated code.
  std::variant<ScalarParameter, ArrayParameter> kind;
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

struct Program {
  std::vector<Function> functions;  ///< The first is the entry.
  std::vector<std::string> files;
  Names names;
};

}  // namespace levada::ir
