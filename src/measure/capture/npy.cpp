#include "measure/capture/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

#include "support/error.hpp"

// The format is that of `numpy.lib.format`: a magic string, a version, a length and a Python dict.
namespace levada::capture {
namespace {

using ir::DType;

static_assert(std::endian::native == std::endian::little);

[[noreturn]] void refuse_as_malformed() { throw Refusal("has a malformed .npy header"); }

class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  bool take(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) refuse_as_malformed();
  }
  void expect_end() {
    skip_space();
    if (!rest_.empty()) refuse_as_malformed();
  }

  /// Calls `read` for each item up to `closing`. The last may have a comma too.
  void items(std::string_view closing, const auto& read) {
    while (!take(closing)) {
      read();
      if (!take(",")) return expect(closing);
    }
  }

  std::string_view string() {
    const std::string_view quote = take("'") ? "'" : (expect("\""), "\"");
    const std::size_t length = rest_.find(quote);
    if (length == std::string_view::npos) refuse_as_malformed();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  std::int64_t extent() {
    skip_space();
    std::int64_t number = 0;
    const auto [after, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc{} || number < 0) refuse_as_malformed();
    rest_.remove_prefix(after - rest_.data());
    return number;
  }

 private:
  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \n"), rest_.size())); }

  std::string_view rest_;
};

std::string code_of(DType dtype) {
  const char kind = dtype == DType::Bool ? 'b' : name(dtype).front();
  return fmt::format("{}{}{}", size_in_bytes(dtype) == 1 ? '|' : '<', kind, size_in_bytes(dtype));
}

DType read_dtype(Tokens& tokens) {
  constexpr std::size_t kMostQuoted = 20;
  if (tokens.take("[")) throw Refusal("holds records, not numbers");
  const std::string_view code = tokens.string();
  for (int number = 0; number < static_cast<int>(DType::Reference); ++number) {
    if (code == code_of(static_cast<DType>(number))) return static_cast<DType>(number);
  }
  if (code == "|O") throw Refusal("holds pickled objects, which are never loaded");
  throw Refusal(fmt::format("has the dtype {:?}, which is no little-endian number type of Levada's",
                            code.substr(0, kMostQuoted)));
}

std::vector<std::int64_t> read_shape(Tokens& tokens) {
  std::vector<std::int64_t> shape;
  tokens.expect("(");
  tokens.items(")", [&] { shape.push_back(tokens.extent()); });
  if (shape.size() > kMostAxes) throw Refusal(fmt::format("has more than {} axes", kMostAxes));
  return shape;
}

NpyHeader read_dict(std::string_view text, std::size_t bytes) {
  Tokens tokens(text);
  std::optional<DType> dtype;
  std::optional<std::vector<std::int64_t>> shape;
  bool has_order = false;
  tokens.expect("{");
  tokens.items("}", [&] {
    const std::string_view key = tokens.string();
    tokens.expect(":");
    if (key == "descr" && !dtype) {
      dtype = read_dtype(tokens);
    } else if (key == "shape" && !shape) {
      shape = read_shape(tokens);
    } else if (key == "fortran_order" && !has_order) {
      if (tokens.take("True"))
        throw Refusal("is in Fortran order; save np.ascontiguousarray() of the array");
      tokens.expect("False");
      has_order = true;
    } else {
      refuse_as_malformed();
    }
  });
  tokens.expect_end();
  if (!dtype || !shape || !has_order) refuse_as_malformed();
  return {*dtype, *shape, bytes};
}

}  // namespace

NpyHeader parse_npy_header(std::string_view start) {
  constexpr std::string_view kMagic = "\x93NUMPY";
  constexpr std::size_t kLengthAt = kMagic.size() + 2;
  constexpr unsigned kNewestVersion = 3;
  const auto require = [&](std::size_t bytes) {
    if (start.size() < bytes) throw Refusal("is cut short within its header");
  };
  const auto byte = [&](std::size_t place) -> std::size_t {
    require(place + 1);
    return static_cast<unsigned char>(start[place]);
  };
  if (!kMagic.starts_with(start.substr(0, kMagic.size()))) throw Refusal("is not a .npy file");
  const std::size_t major = byte(kMagic.size());
  const std::size_t minor = byte(kMagic.size() + 1);
  if (major == 0 || major > kNewestVersion || minor != 0) {
    throw Refusal(fmt::format("has .npy version {}.{}, and this Levada reads 1.0 to {}.0", major,
                              minor, kNewestVersion));
  }
  const std::size_t text_at = kLengthAt + (major == 1 ? 2 : 4);
  std::size_t length = 0;
  for (std::size_t place = text_at; place-- > kLengthAt;) length = length << 8 | byte(place);
  if (text_at + length > kMostHeaderBytes)
    throw Refusal(fmt::format("has a header of more than {} KiB", kMostHeaderBytes >> 10));
  require(text_at + length);
  return read_dict(start.substr(text_at, length), text_at + length);
}

}  // namespace levada::capture
