#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/verify/fault.hpp"

namespace levada::ir::verification {

/// The names in scope. Symbols and containers share one run of ids.
class Scope {
 public:
  enum class Role : std::uint8_t { Symbol, Borrowed, Held, Register };
  struct Entry {
    Role role;
    DType dtype;
    std::size_t rank = 0;
    std::optional<Op> combiner = {};  ///< Set inside a `Reduce` that accumulates into it.
  };

  explicit Scope(std::uint32_t next_name) : next_name_(next_name) {}

  void define(std::uint32_t id, Entry entry) {
    const char letter = entry.role == Role::Symbol ? 's' : 'c';
    expect(id < next_name_, "{}{} is not below the program's next name", letter, id);
    expect(entries_.emplace(id, entry).second, "{}{} is defined again while in scope", letter, id);
    order_.push_back(id);
  }

  Entry& find(std::uint32_t id, bool is_symbol, DType dtype) {
    const char letter = is_symbol ? 's' : 'c';
    const auto found = entries_.find(id);
    expect(found != entries_.end() && (found->second.role == Role::Symbol) == is_symbol,
           "{}{} is not in scope", letter, id);
    expect(found->second.dtype == dtype, "{}{} is {}, but is used as {}", letter, id,
           name(found->second.dtype), name(dtype));
    return found->second;
  }
  Entry& find(Container container) { return find(container.id, false, container.dtype); }

  std::size_t size() const { return order_.size(); }
  void shrink_to(std::size_t size) {
    for (; order_.size() > size; order_.pop_back()) entries_.erase(order_.back());
  }

 private:
  std::uint32_t next_name_;
  std::unordered_map<std::uint32_t, Entry> entries_;
  std::vector<std::uint32_t> order_;
};

}  // namespace levada::ir::verification
