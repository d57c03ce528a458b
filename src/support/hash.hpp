#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace levada {

inline constexpr std::size_t kDigestLength = 32;

/// A 128-bit hash in lowercase hexadecimal. Where one part ends and the next begins counts too.
std::string digest(const std::vector<std::string_view>& parts);

}  // namespace levada
