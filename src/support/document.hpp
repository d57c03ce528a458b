#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Reading JSON files that anyone may have written. Every fault is a `Refusal` that names its place.
namespace levada {

struct DocumentKind {
  std::string_view noun;    ///< Completes "cannot load the ...".
  std::string_view format;  ///< The value of "format".
  unsigned version;         ///< The newest that can be read.
  std::size_t max_bytes;
  int max_nesting;

  [[noreturn]] void refuse(std::string_view cause) const;
};

/// A part of a document that knows its place, for messages. It must not outlive its parent.
class Field {
 public:
  Field operator[](const char* key) const;
  bool has(const char* key) const { return json_.contains(key); }
  void for_each(const std::function<void(const Field&)>& visit) const;
  /// Visits the members of an object.
  void for_each_member(const std::function<void(const std::string&, const Field&)>& visit) const;

  const nlohmann::json& json() const { return json_; }
  const std::string& text() const;
  bool truth() const;
  /// A field that is false if it is left out.
  bool flag(const char* key) const { return has(key) && (*this)[key].truth(); }
  __int128 whole(__int128 low, __int128 high) const;
  std::uint32_t count(std::uint32_t most = UINT32_MAX) const {
    return static_cast<std::uint32_t>(whole(0, most));
  }
  std::int64_t int64(std::int64_t low = INT64_MIN, std::int64_t high = INT64_MAX) const {
    return static_cast<std::int64_t>(whole(low, high));
  }

  /// What the text means, if it means anything.
  template <class Meaning>
  Meaning known(std::optional<Meaning> meaning) const {
    if (!meaning) fail_as_unknown();
    return *meaning;
  }
  template <class Enum>
  Enum one_of(std::span<const std::string_view> names) const {
    return static_cast<Enum>(position_in(names));
  }

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  friend class Document;
  Field(const nlohmann::json& json, const DocumentKind& kind, const Field* parent, const char* key,
        std::size_t place)
      : json_(json), kind_(kind), parent_(parent), key_(key), place_(place) {}
  [[noreturn]] void fail_as_unknown() const;
  std::size_t position_in(std::span<const std::string_view> names) const;

  const nlohmann::json& json_;
  const DocumentKind& kind_;
  const Field* parent_;
  const char* key_;
  std::size_t place_;
};

class Document {
 public:
  /// Checks the size, the nesting, the format and its version. `kind` must outlive the document.
  Document(std::string_view text, const DocumentKind& kind);

  Field root() const { return {json_, kind_, nullptr, nullptr, 0}; }

 private:
  const DocumentKind& kind_;
  nlohmann::json json_;
};

}  // namespace levada
