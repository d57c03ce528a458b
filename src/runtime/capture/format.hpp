#pragma once

#include <cstddef>

#include "support/document.hpp"

// What the writer and the reader of captures agree on. docs/capture-format.md has the rest.
namespace levada::runtime::capture {

inline constexpr DocumentKind kIndex{"capture's index.json", "levada-capture", 1, 64 << 20, 16};
inline constexpr char kIndexName[] = "index.json";
inline constexpr std::size_t kMostEntries = 100'000;

}  // namespace levada::runtime::capture
