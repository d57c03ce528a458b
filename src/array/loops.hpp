#pragma once

#include <functional>
#include <optional>

#include "array/creation.hpp"

// The nests that reductions, products and indexing share.
namespace levada::array {

using Body = std::function<void()>;

/// Nests loops over chosen axes of one shape. Bodies read the position from `indices`.
class Loops {
 public:
  Loops(Builder& builder, Shape shape)
      : builder_(builder), shape_(std::move(shape)), indices_(shape_.size()) {}

  const Indices& indices() const { return indices_; }
  void map(const Axes& axes, const Body& body);
  void in_order(const Axes& axes, const Body& body);
  void reduce(const Axes& axes, const ir::Accumulator& accumulator, const Body& body);

 private:
  using Opener = std::function<void(Expr extent, const Builder::LoopBody& body)>;
  void nest(std::span<const int> axes, const Opener& open, const Body& body);

  Builder& builder_;
  Shape shape_;
  Indices indices_;
};

/// A reduction of the terms that lie on a grid.
struct Fold {
  Shape shape;
  Axes order;  ///< In which the terms lie in memory, and the result will.
  Axes reduced;
  /// The result before any term, in the result's dtype.
  Value start;
  /// A term, in the dtype that is being accumulated.
  std::function<Value(const Indices&, DType)> term;
  /// Set if the terms may be taken in any order.
  std::optional<Op> combiner;
  /// Otherwise takes in one term, in working types.
  Value (*step)(const std::vector<Value>& so_far_and_term) = nullptr;
  /// If set, whether a term counts.
  Formula counts = nullptr;
};

/// Picks the nest whose inner loop runs along the fastest axis.
Result fold(Builder& builder, const Fold& reduction, bool keepdims = false);

}  // namespace levada::array
