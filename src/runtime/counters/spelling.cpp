#include "runtime/counters/spelling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "support/error.hpp"

namespace levada::runtime::counters {
namespace {

char lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

/// Insertions, deletions, changes and swaps of neighbors. It stops early at `enough`.
std::size_t edits_between(std::string_view a, std::string_view b, std::size_t enough) {
  if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) >= enough) return enough;
  std::vector<std::size_t> older(b.size() + 1), last(older), row(older);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const bool differs = lower(a[i - 1]) != lower(b[j - 1]);
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + differs});
      if (i > 1 && j > 1 && lower(a[i - 1]) == lower(b[j - 2]) &&
          lower(a[i - 2]) == lower(b[j - 1])) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
    if (std::ranges::min(row) >= enough) return enough;
    older.swap(last);
    last.swap(row);
  }
  return last.back();
}

}  // namespace

bool equal_but_for_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::string_view leading_word(std::string_view text, std::string_view others) {
  const auto belongs = [&](char letter) {
    return (lower(letter) >= 'a' && lower(letter) <= 'z') || (letter >= '0' && letter <= '9') ||
           others.find(letter) != std::string_view::npos;
  };
  return {text.begin(), std::ranges::find_if_not(text, belongs)};
}

Nearest& Nearest::consider(std::string_view candidate) {
  const std::size_t edits = edits_between(word_, candidate, edits_);
  if (edits >= edits_) return *this;
  edits_ = edits;
  name_ = candidate;
  return *this;
}

void require_short_name(std::string_view name) {
  constexpr std::size_t kLongest = 255;
  if (name.size() > kLongest)
    throw Refusal(
        fmt::format("an event's name has at most {} bytes, not {}", kLongest, name.size()));
}

void refuse_name(std::string_view name, std::string_view cause, std::string_view nearest) {
  std::string message = fmt::format("{:?} is not an event: {}.", name, cause);
  if (!nearest.empty()) message += fmt::format(" The nearest valid name is {}", nearest);
  throw Refusal(message);
}

}  // namespace levada::runtime::counters
