#include "full_runtime/warning.hpp"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <set>

#include "runtime/fork.hpp"

namespace levada::full_runtime {
namespace {

std::mutex warning;
const bool is_fork_safe = runtime::hold_across_fork<warning>();

}  // namespace

void warn(const std::string& message) {
  static auto& told = *new std::set<std::string>;  // Never destroyed: it serves exit handlers.
  const std::lock_guard lock(warning);
  if (!told.insert(message).second) return;
  std::string line = "levada: warning: " + message;
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' ' || byte == 127; }, ' ');
  std::fputs((line + '\n').c_str(), stderr);
}

}  // namespace levada::full_runtime
