#include "transform/recipes/sites.hpp"

#include "ir/walk.hpp"

namespace levada::transform {
namespace {

using namespace ir;

NodePtr numbered(const NodePtr& node, std::uint32_t around, std::uint32_t& next) {
  Location location = node->location;
  const bool is_site = is_loop(*node) || node->as<Product>() || node->as<SparseProduct>();
  location.site = is_site && location.line != 0 ? next++ : around;
  const NodePtr result = map_children(
      node, [&](const NodePtr& child) { return numbered(child, location.site, next); });
  return location == node->location ? result : make_node(node->id, location, result->kind);
}

}  // namespace

NodePtr number_sites(const NodePtr& node, std::uint32_t& next) { return numbered(node, 0, next); }

}  // namespace levada::transform
