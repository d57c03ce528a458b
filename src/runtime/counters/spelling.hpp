#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>

namespace levada::runtime::counters {

bool equal_but_for_case(std::string_view a, std::string_view b);

/// The letters, digits and `others` that `text` starts with.
std::string_view leading_word(std::string_view text, std::string_view others);

/// Finds the candidate that the fewest edits make of a word. Case is free, and the first wins a
/// tie.
class Nearest {
 public:
  explicit Nearest(std::string_view word) : word_(word) {}

  Nearest& consider(std::string_view candidate);
  const std::string& name() const { return name_; }
  std::size_t edits() const { return edits_; }

 private:
  std::string word_;
  std::string name_;
  std::size_t edits_ = std::numeric_limits<std::size_t>::max();
};

std::string nearest_of(std::string_view word, const auto& candidates) {
  Nearest nearest(word);
  for (const auto& candidate : candidates) nearest.consider(candidate);
  return nearest.name();
}

/// Throws `Refusal` for a text far longer than any name, before time goes into a search.
void require_short_name(std::string_view name);

/// Throws the `Refusal` of a bad event name. `nearest` may be empty.
[[noreturn]] void refuse_name(std::string_view name, std::string_view cause,
                              std::string_view nearest);

}  // namespace levada::runtime::counters
