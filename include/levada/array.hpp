#pragma once

#include <bit>
#include <complex>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace levada {

/// A number in IEEE's binary16.
struct Half {
  std::uint16_t bits;
};

/// NumPy's types of numbers.
enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

template <class Element>
constexpr DType dtype_of() {
  using Plain = std::remove_const_t<Element>;
  if constexpr (std::is_same_v<Plain, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_integral_v<Plain> && sizeof(Plain) <= 8) {
    constexpr DType kNarrowest = std::is_signed_v<Plain> ? DType::Int8 : DType::UInt8;
    return static_cast<DType>(static_cast<int>(kNarrowest) + std::countr_zero(sizeof(Plain)));
  } else if constexpr (std::is_same_v<Plain, Half>) {
    return DType::Float16;
  } else if constexpr (std::is_same_v<Plain, float>) {
    return DType::Float32;
  } else if constexpr (std::is_same_v<Plain, double>) {
    return DType::Float64;
  } else if constexpr (std::is_same_v<Plain, std::complex<float>>) {
    return DType::Complex64;
  } else {
    static_assert(std::is_same_v<Plain, std::complex<double>>, "an array cannot hold this type");
    return DType::Complex128;
  }
}

/// A view of elements in the host's memory. Copies share the elements. An array that a program has
/// made keeps them alive, and one over your own memory does not. Strides count elements, and may
/// have any sign.
///
/// The constructors throw `std::invalid_argument` for a negative extent, a wrong number of strides,
/// and data that is missing or unaligned.
class Array {
 public:
  using Sizes = std::vector<std::int64_t>;

  /// In C order. An array of `const` elements is read-only.
  template <class Element>
  Array(Element* data, const Sizes& shape) : Array(data, shape, strides_in_c_order(shape)) {}

  template <class Element>
  Array(Element* data, Sizes shape, Sizes strides)
      : Array(dtype_of<Element>(), data, std::move(shape), std::move(strides),
              !std::is_const_v<Element>) {}

  /// For a type that is known only at run time. The array, and each view of it that a program
  /// returns, holds on to `owner`.
  Array(DType dtype, const void* data, Sizes shape, Sizes strides, bool is_writable,
        std::shared_ptr<const void> owner = nullptr);

  DType dtype() const { return dtype_; }
  const Sizes& shape() const { return shape_; }
  const Sizes& strides() const { return strides_; }
  bool is_writable() const { return is_writable_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// The element whose subscripts are all zero.
  const void* address() const { return data_; }

  /// The same, with its type. Throws `std::invalid_argument` if the array has another, or if it is
  /// read-only and `Element` is not `const`.
  template <class Element>
  Element* data() const {
    require(dtype_of<Element>(), !std::is_const_v<Element>);
    return static_cast<Element*>(const_cast<void*>(data_));
  }

 private:
  static Sizes strides_in_c_order(const Sizes& shape);
  void require(DType dtype, bool writes) const;

  DType dtype_;
  bool is_writable_;
  const void* data_;
  Sizes shape_;
  Sizes strides_;
  std::shared_ptr<const void> owner_;
};

}  // namespace levada
