#include "runtime/capture/program_digest.hpp"

#include "support/hash.hpp"

namespace levada::runtime::capture {

std::string program_digest(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string kept(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  std::erase_if(
      kept, [](char next) { return next == ' ' || next == '\t' || next == '\r' || next == '\n'; });
  return digest({kept});
}

}  // namespace levada::runtime::capture
