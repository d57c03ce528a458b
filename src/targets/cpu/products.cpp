#include "targets/cpu/products.hpp"

#include "ir/walk.hpp"
#include "library/product.hpp"
#include "transform/editing.hpp"

namespace levada::cpu {
namespace {

using namespace ir;
using transform::Settings;

/// Up to this in every extent, a complex product is done before BLAS would have begun.
constexpr std::int64_t kSmallExtent = 16;

/// With no more columns and terms than this, a row is a few operations.
constexpr std::int64_t kFew = 4;

/// The runtime multiplies all numbers of 32 bits or more.
bool has_product_routine(DType dtype) { return size_in_bytes(dtype) >= 4; }

bool is_few(Expr count) { return count.as_constant().value_or(kFew + 1) <= kFew; }

/// Whether plain loops, which can fuse, serve better than any routine.
bool suits_loops(const Product& product) {
  return !has_product_routine(product.result.dtype()) ||
         (is_few(product.left.axes[1].extent) && is_few(product.result.axes[1].extent));
}

/// Each of the ways adds the terms in an order of its own.
bool may_choose_order(DType dtype, const Settings& settings) {
  return settings.reorder || is_whole(dtype);
}

ProductImplementation choose_routine(const Node& node, DType dtype, const Settings& settings) {
  if (is_whole(dtype) || !settings.reorder) return ProductImplementation::Blas;
  if (settings.decide("use own kernels", node, false)) return ProductImplementation::OwnKernels;
  return settings.decide("use library", node, false) ? ProductImplementation::Library
                                                     : ProductImplementation::Blas;
}

NodePtr choose_product(const NodePtr& node, Names& names, const Settings& settings) {
  Product product = *node->as<Product>();
  const Expr rows = product.result.axes[0].extent;
  const Expr columns = product.result.axes[1].extent;
  const Expr depth = product.left.axes[1].extent;
  const NodePtr loops = library::expand_product(*node, names);
  if (suits_loops(product)) return loops;
  const DType dtype = product.result.dtype();
  // Plain loops would neither block nor widen a long sum of narrow floats.
  if (real_part(dtype) != DType::Float32 && may_choose_order(dtype, settings) &&
      settings.decide("expand product", *node, false)) {
    settings.remark(*node, "matrix product written as loops");
    return loops;
  }

  const transform::NodeMaker make(names, *node);
  product.implementation =
      is_complex(dtype) ? ProductImplementation::Blas : choose_routine(*node, dtype, settings);
  if (!is_complex(dtype)) return with_kind(*node, Block{product});
  const Value is_small = less_equal(rows, kSmallExtent) && less_equal(columns, kSmallExtent) &&
                         less_equal(depth, kSmallExtent);
  return make(
      IfElse{is_small, make.sequence({loops}), make.sequence({with_kind(*node, Block{product})})});
}

}  // namespace

NodePtr expand_thin_products(const Function& function, Names& names) {
  const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
    const bool is_thin = node->as<Product>() && suits_loops(*node->as<Product>());
    return is_thin ? library::expand_product(*node, names) : map_children(node, visit);
  };
  return visit(function.body);
}

NodePtr choose_products(const Function& function, Names& names, const Settings& settings) {
  const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
    const auto* product = node->as<Product>();
    const bool is_open = product && product->implementation == ProductImplementation::Undecided;
    return is_open ? choose_product(node, names, settings) : map_children(node, visit);
  };
  return visit(function.body);
}

}  // namespace levada::cpu
