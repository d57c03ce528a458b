#include "support/document.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.hpp"

namespace levada {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMostQuotedOfName = 40;

/// The parser would build a tree of any depth before anyone could object.
void check_nesting(std::string_view text, const DocumentKind& kind) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t place = 0; place < text.size(); ++place) {
    const char next = text[place];
    if (next == '\0')
      kind.refuse("it is not JSON: it holds a zero byte; if it is in UTF-16, save it as UTF-8");
    if (next == '"') in_string = !in_string;
    if (in_string) {
      place += next == '\\' ? 1 : 0;
    } else if (next == ']' || next == '}') {
      --depth;
    } else if ((next == '[' || next == '{') && ++depth > kind.max_nesting) {
      kind.refuse(fmt::format("it nests more than {} levels deep", kind.max_nesting));
    }
  }
}

Json parse(std::string_view text, const DocumentKind& kind) try {
  if (text.size() > kind.max_bytes)
    kind.refuse(fmt::format("it is larger than {} MiB", kind.max_bytes >> 20));
  check_nesting(text, kind);
  return Json::parse(text);
} catch (const Json::exception& error) {
  // The parser quotes the whole token that it stopped in.
  constexpr std::size_t kMostQuoted = 240;
  const std::string_view message = error.what();
  kind.refuse(
      fmt::format("it is not JSON: {}", message.substr(message.find(' ') + 1, kMostQuoted)));
}

}  // namespace

void DocumentKind::refuse(std::string_view cause) const {
  throw Refusal(fmt::format("cannot load the {}: {}", noun, cause));
}

Field Field::operator[](const char* key) const {
  if (!json_.is_object()) fail("must be an object");
  const auto found = json_.find(key);
  if (found == json_.end()) fail(fmt::format("lacks \"{}\"", key));
  return {*found, kind_, this, key, 0};
}

void Field::for_each(const std::function<void(const Field&)>& visit) const {
  if (!json_.is_array()) fail("must be a list");
  for (std::size_t place = 0; place < json_.size(); ++place)
    visit({json_[place], kind_, this, nullptr, place});
}

void Field::for_each_member(
    const std::function<void(const std::string&, const Field&)>& visit) const {
  if (!json_.is_object()) fail("must be an object");
  for (auto member = json_.begin(); member != json_.end(); ++member) {
    const std::string label = fmt::format("{:?}", member.key().substr(0, kMostQuotedOfName));
    visit(member.key(), {member.value(), kind_, this, label.c_str(), 0});
  }
}

const std::string& Field::text() const {
  if (!json_.is_string()) fail("must be a string");
  return json_.get_ref<const std::string&>();
}

bool Field::truth() const {
  if (!json_.is_boolean()) fail("must be true or false");
  return json_.get<bool>();
}

__int128 Field::whole(__int128 low, __int128 high) const {
  if (json_.is_number_integer()) {
    const __int128 number = json_.is_number_unsigned() ? __int128{json_.get<std::uint64_t>()}
                                                       : json_.get<std::int64_t>();
    if (low <= number && number <= high) return number;
  }
  fail(fmt::format("must be an integer from {} to {}", low, high));
}

std::size_t Field::position_in(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, text());
  if (found == names.end()) fail_as_unknown();
  return found - names.begin();
}

void Field::fail_as_unknown() const {
  fail(fmt::format("is the unknown {:?}", text().substr(0, kMostQuotedOfName)));
}

void Field::fail(std::string_view cause) const {
  std::string path;
  for (const Field* step = this; step->parent_ != nullptr; step = step->parent_)
    path.insert(0, step->key_ ? fmt::format(".{}", step->key_) : fmt::format("[{}]", step->place_));
  kind_.refuse(fmt::format("{} {}", path.empty() ? "the document" : path.substr(1), cause));
}

Document::Document(std::string_view text, const DocumentKind& kind)
    : kind_(kind), json_(parse(text, kind)) {
  const Field top = root();
  if (top["format"].text() != kind.format)
    top["format"].fail(fmt::format("must be \"{}\"", kind.format));
  const std::uint32_t version = top["version"].count();
  if (version == 0) top["version"].fail("must be at least 1");
  if (version > kind.version) {
    kind.refuse(fmt::format("it has format version {}, and this Levada reads up to version {}",
                            version, kind.version));
  }
}

}  // namespace levada
