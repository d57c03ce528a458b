#pragma once

#include <array>
#include <memory>

#include "symbolic/expr.hpp"

namespace levada::sym {

/// A persistent radix tree: a copy shares everything, and `set` copies one short path.
template <class Value>
class SymbolMap {
 public:
  const Value* find(Symbol symbol) const {
    const Node* node = root_.get();
    for (auto key = static_cast<std::uint32_t>(symbol); node && key != 0; key /= kFanOut) {
      node = node->children[key % kFanOut].get();
    }
    return node ? node->value.get() : nullptr;
  }

  void set(Symbol symbol, Value value) {
    std::shared_ptr<const Node> root = root_;
    std::shared_ptr<const Node>* link = &root;
    for (auto key = static_cast<std::uint32_t>(symbol);; key /= kFanOut) {
      const auto copy = *link ? std::make_shared<Node>(**link) : std::make_shared<Node>();
      *link = copy;
      if (key == 0) {
        copy->value = std::make_shared<const Value>(std::move(value));
        break;
      }
      link = &copy->children[key % kFanOut];
    }
    root_ = std::move(root);
  }

 private:
  static constexpr std::uint32_t kFanOut = 8;

  struct Node {
    std::shared_ptr<const Value> value;
    std::array<std::shared_ptr<const Node>, kFanOut> children;
  };

  std::shared_ptr<const Node> root_;
};

}  // namespace levada::sym
