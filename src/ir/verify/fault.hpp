#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>

#include "ir/node.hpp"

namespace levada::ir::verification {

/// Thrown at the first broken rule. The innermost node around it fills in `node`.
struct Fault {
  std::string cause;
  NodePtr node = nullptr;
};

template <class... Arguments>
void expect(bool holds, fmt::format_string<Arguments...> cause, Arguments&&... arguments) {
  if (!holds) throw Fault{fmt::format(cause, std::forward<Arguments>(arguments)...)};
}

}  // namespace levada::ir::verification
