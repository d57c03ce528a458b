#include "interface/elements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "support/overloaded.hpp"

namespace levada::interface {
namespace {

/// In the order of `DType`.
using Number = std::variant<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                            std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, _Float16,
                            float, double, std::complex<float>, std::complex<double>>;

template <std::size_t position = 0>
Number zero_of(DType dtype) {
  if constexpr (position + 1 < std::variant_size_v<Number>) {
    if (static_cast<std::size_t>(dtype) != position) return zero_of<position + 1>(dtype);
  }
  return Number(std::in_place_index<position>);
}

enum class Kind : std::uint8_t { Bool, Integer, Real, Complex, Other };

template <class T>
constexpr Kind kKindOf = std::is_same_v<T, bool> ? Kind::Bool
                         : std::is_integral_v<T> ? Kind::Integer
                         : std::is_floating_point_v<T> || std::is_same_v<T, _Float16> ? Kind::Real
                                                                                      : Kind::Other;
template <class Part>
constexpr Kind kKindOf<std::complex<Part>> = Kind::Complex;

const Value::variant& plain(const Value& value) { return value; }

}  // namespace

Value number_in(const levada_cell& cell, DType dtype) {
  const auto widen = [&]<class Stored>(Stored number) -> Value {
    std::memcpy(static_cast<void*>(&number), &cell, sizeof number);
    if constexpr (kKindOf<Stored> == Kind::Complex) {
      return std::complex<double>(number);
    } else if constexpr (kKindOf<Stored> == Kind::Real) {
      return static_cast<double>(number);
    } else {
      return number;
    }
  };
  return std::visit(widen, zero_of(dtype));
}

std::optional<levada_cell> cell_of(const Value& value, DType dtype) {
  const auto narrow = []<class Given, class Stored>(const Given& given,
                                                    Stored stored) -> std::optional<levada_cell> {
    if constexpr ((kKindOf<Given>) > (kKindOf<Stored>)) {
      return std::nullopt;
    } else {
      if constexpr (kKindOf<Given> == Kind::Integer && kKindOf<Stored> == Kind::Integer) {
        if (!std::in_range<Stored>(given)) return std::nullopt;
      }
      stored = static_cast<Stored>(given);
      levada_cell cell{};
      std::memcpy(&cell, &stored, sizeof stored);
      return cell;
    }
  };
  return std::visit(narrow, plain(value), zero_of(dtype));
}

std::string in_words(const Value& value) {
  return match(
      plain(value), [](std::monostate) -> std::string { return "nothing"; },
      [](const std::string&) -> std::string { return "a string"; },
      [](const std::vector<Value>&) -> std::string { return "a sequence"; },
      [](const Array& array) { return array_in_words(array.dtype(), array.shape().size()); },
      [](std::complex<double> pair) { return fmt::format("({}{:+}j)", pair.real(), pair.imag()); },
      [](double real) { return fmt::format("{:#}", real); },
      [](std::integral auto whole) { return fmt::to_string(whole); });
}

std::string array_in_words(DType dtype, std::size_t rank) {
  return fmt::format("an array of {} with rank {}", ir::name(to_ir(dtype)), rank);
}

Bounds bounds_of(const Array& array) {
  const auto origin = reinterpret_cast<std::intptr_t>(array.address());
  if (std::ranges::count(array.shape(), 0) > 0) return {origin, origin};
  const std::int64_t item = ir::size_in_bytes(to_ir(array.dtype()));
  Bounds bounds{origin, origin + item};
  for (std::size_t axis = 0; axis < array.shape().size(); ++axis) {
    std::int64_t reach = 0;
    std::intptr_t& side = array.strides()[axis] < 0 ? bounds.begin : bounds.end;
    if (__builtin_mul_overflow(array.shape()[axis] - 1, array.strides()[axis], &reach) ||
        __builtin_mul_overflow(reach, item, &reach) || __builtin_add_overflow(side, reach, &side))
      throw std::invalid_argument("an array is larger than any memory");
  }
  return bounds;
}

}  // namespace levada::interface
