#pragma once

#include <string>
#include <string_view>

namespace levada::runtime::capture {

/// Of a program's file. White space and a byte order mark do not count, since editors and version
/// control change those.
std::string program_digest(std::string_view text);

}  // namespace levada::runtime::capture
