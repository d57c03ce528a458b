#pragma once

#include <complex>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "ir/op.hpp"
#include "symbolic/expr.hpp"

namespace levada::ir {

using sym::Expr;
using sym::Symbol;

/// A named piece of memory. The parameter or node that defines it gives its layout.
struct Container {
  std::uint32_t id = 0;
  DType dtype = DType::Float64;
  auto operator<=>(const Container&) const = default;
};

/// Extents and strides, both in elements.
struct Layout {
  std::vector<Expr> shape;
  std::vector<Expr> strides;
  bool operator==(const Layout&) const = default;
};

/// The layout without gaps whose axes, from slowest to fastest, are `order`.
Layout dense_layout(std::vector<Expr> shape, const std::vector<int>& order);
/// The dense layout in C order.
Layout dense_layout(std::vector<Expr> shape);

/// One element of a container. Each subscript of a memlet that is read or written is in bounds.
struct Memlet {
  Container container;
  std::vector<Expr> subscripts;
  bool operator==(const Memlet&) const = default;
};

/// A grid of elements of a container: `origin`, moved any whole number of steps along each axis.
struct View {
  struct Axis {
    Expr extent;
    std::vector<Expr> step;  ///< What one step adds to each of the container's subscripts.
    bool operator==(const Axis&) const = default;
  };
  Memlet origin;
  std::vector<Axis> axes;

  static View whole(Container container, const std::vector<Expr>& shape);
  DType dtype() const { return origin.container.dtype; }
  std::size_t rank() const { return axes.size(); }
  std::vector<Expr> shape() const;
  Memlet at(const std::vector<Expr>& indices) const;
  /// The distance in elements along each axis, given the container's layout.
  std::vector<Expr> strides(const Layout& layout) const;
  bool operator==(const View&) const = default;
};

struct ValueNode;

/// A node of a block's dataflow graph: immutable, typed and shared. `==` compares structure.
class Value {
 public:
  explicit Value(std::shared_ptr<const ValueNode> node) : node_(std::move(node)) {}
  const ValueNode& operator*() const { return *node_; }
  const ValueNode* operator->() const { return node_.get(); }
  const ValueNode* get() const { return node_.get(); }
  DType dtype() const;
  template <class Kind>
  const Kind* as() const;
  bool operator==(const Value& other) const;

 private:
  std::shared_ptr<const ValueNode> node_;
};

/// A literal of any type but `Int64`, whose literals are `Index` nodes. `Bool` and the integers
/// use `bits` (sign-extended if signed); the others use `number`, already rounded to their type.
struct Constant {
  std::int64_t bits = 0;
  std::complex<double> number;
};
/// An `Int64` that the index algebra understands.
struct Index {
  Expr expr;
};
/// A symbol of any type but `Int64`.
struct Use {
  Symbol symbol;
};
/// An access node, with the memlet that it reads.
struct Load {
  Memlet source;
};
struct Tasklet {
  Op op;
  std::vector<Value> operands;
};

struct ValueNode {
  DType dtype;
  std::variant<Constant, Index, Use, Load, Tasklet> kind;
  std::size_t hash;
  bool reads_memory;  ///< Whether a `Load` occurs at any depth.
};

inline DType Value::dtype() const { return node_->dtype; }
template <class Kind>
const Kind* Value::as() const {
  return std::get_if<Kind>(&node_->kind);
}

/// The number converted to any numeric type or `Bool`.
Value integer(std::int64_t number, DType dtype);
/// The number rounded to a float or complex type.
Value floating(std::complex<double> number, DType dtype);
/// A `Float64` literal.
Value real(double number);
Value boolean(bool truth);
Value index(Expr expr);
/// `count` as a `Float64`, in which no product of sizes overflows.
Value as_real(Expr count);
/// An `Index` for `Int64`, else a `Use`.
Value use(Symbol symbol, DType dtype);
Value load(Memlet source);

/// Folds what is exact on every input: casts and comparisons of literals, `Bool` logic with a
/// literal, a `Select` that is decided or has equal arms, and the like. Arithmetic on `Index`
/// operands stays a tasklet, since it may wrap. Throws `InternalError` on a type error.
Value apply(Op op, std::vector<Value> operands);
Value cast(const Value& value, DType dtype);
Value bitcast(const Value& value, DType dtype);
/// The tasklet `original` on other operands, folded.
Value with_operands(const Value& original, std::vector<Value> operands);

Value operator&&(const Value& left, const Value& right);
Value operator||(const Value& left, const Value& right);
Value operator!(const Value& operand);
Value less(Expr left, Expr right);
Value less_equal(Expr left, Expr right);
Value equal(Expr left, Expr right);

std::optional<bool> as_boolean(const Value& value);
std::optional<Expr> as_expr(const Value& value);
/// The symbol of any type that `value` is just a use of.
std::optional<Symbol> as_symbol(const Value& value);
/// Whether `value` is a `Constant` or a constant `Index`.
bool is_literal(const Value& value);
/// The tasklet, if `value` is one that computes `op`.
const Tasklet* as_tasklet(const Value& value, Op op);

/// Whether a `Store` may combine with `op`: `Add`, `Multiply`, `Minimum`, `Maximum`, `And`, `Or`
/// or `Xor`.
bool is_combiner(Op op);
/// The value that a combiner leaves every other unchanged with (`-0.0` for a sum of floats).
Value identity(Op combiner, DType dtype);

}  // namespace levada::ir

template <>
struct std::hash<levada::ir::Value> {
  std::size_t operator()(const levada::ir::Value& value) const { return value->hash; }
};
