#pragma once

#include <array>
#include <string_view>

// The spellings that the writer and the reader share. Each list follows its enumeration.
namespace levada::ir::stored {

inline constexpr std::string_view kFormat = "levada-program";
inline constexpr unsigned kVersion = 1;
inline constexpr std::size_t kMostBytes = 32 << 20;

inline constexpr auto kAtoms =
    std::to_array<std::string_view>({"symbol", "floor_div", "mod", "min", "max", "select"});
inline constexpr auto kPlacements = std::to_array<std::string_view>({"heap", "stack", "register"});
inline constexpr auto kImplementations =
    std::to_array<std::string_view>({"undecided", "blas", "device", "own kernels", "library"});
inline constexpr auto kSides = std::to_array<std::string_view>({"host", "device"});
inline constexpr auto kNeeds =
    std::to_array<std::string_view>({"element", "read", "update", "replace", "reserve"});
inline constexpr auto kSpreads =
    std::to_array<std::string_view>({"none", "grid x", "grid y", "grid z", "team", "batch"});
inline constexpr auto kRoles = std::to_array<std::string_view>({"data", "routine", "handle"});
inline constexpr auto kReaches =
    std::to_array<std::string_view>({"whole", "readable", "as_written"});
inline constexpr auto kForms = std::to_array<std::string_view>(
    {"scalar", "array", "arrays", "tuple", "list", "choice", "literal", "object"});

template <class Enum>
std::string_view spelling(const auto& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

}  // namespace levada::ir::stored
