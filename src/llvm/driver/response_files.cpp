#include "llvm/driver/response_files.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <utility>

namespace fs = std::filesystem;

namespace levada::cc {
namespace {

/// White space parts words. Both kinds of quotes group, and a backslash escapes even within them.
Arguments words_in(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  Arguments words;
  std::string word;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (next == '\\' && at + 1 < text.size()) {
      word += text[++at];
    } else if (quote != 0 ? next == quote : next == '"' || next == '\'') {
      quote = quote != 0 ? '\0' : next;
    } else if (quote != 0 || std::string_view(" \t\r\n").find(next) == std::string_view::npos) {
      word += next;
    } else if (!word.empty()) {
      words.push_back(std::exchange(word, {}));
    }
  }
  if (!word.empty()) words.push_back(word);
  return words;
}

/// A file that names itself stays too, for clang to report.
void expand(const Arguments& arguments, std::vector<fs::path>& open, Arguments& result) {
  for (const std::string& argument : arguments) {
    std::error_code error;
    const fs::path path = argument.starts_with('@') ? fs::canonical(argument.substr(1), error) : "";
    std::ifstream file;
    if (!path.empty() && fs::is_regular_file(path, error) && std::ranges::count(open, path) == 0)
      file.open(path);
    if (!file.is_open()) {
      result.push_back(argument);
      continue;
    }
    open.push_back(path);
    expand(words_in(std::string(std::istreambuf_iterator<char>(file), {})), open, result);
    open.pop_back();
  }
}

}  // namespace

Arguments expand_response_files(const Arguments& arguments) {
  std::vector<fs::path> open;
  Arguments result;
  expand(arguments, open, result);
  return result;
}

}  // namespace levada::cc
