// The addresses of the functions that compiled code sorts and selects with. None needs the GIL.

#include <fmt/core.h>

#include <complex>
#include <cstdint>

#include "python/bindings.hpp"
#include "python/numpy_api.hpp"
#include "python/selection.hpp"
#include "support/error.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

struct Half {
  std::uint16_t bits;
};

/// NumPy's order, which has NaN last.
struct Before {
  template <class T>
  bool operator()(T a, T b) const {
    return (a < b) | ((b != b) & (a == a));  // NOLINT(misc-redundant-expression): NaN tests
  }

  bool operator()(Half a, Half b) const {
    const auto key = [](Half half) {
      constexpr int kSign = 0x8000, kInfinity = 0x7c00;
      const int magnitude = half.bits & ~kSign;
      return magnitude > kInfinity ? kSign : half.bits & kSign ? -magnitude : magnitude;
    };
    return key(a) < key(b);
  }

  /// By which parts are NaN, then by the real part, then by the imaginary one.
  template <class T>
  bool operator()(std::complex<T> a, std::complex<T> b) const {
    const auto gaps = [](std::complex<T> z) {
      return 2 * std::isnan(z.real()) + std::isnan(z.imag());
    };
    if (gaps(a) != gaps(b)) return gaps(a) < gaps(b);
    return a.real() < b.real() || (!(b.real() < a.real()) && a.imag() < b.imag());
  }
};

/// NumPy sorts these types in vector registers, which beats selection on a short range.
template <class T>
constexpr std::int64_t kShort = std::is_arithmetic_v<T> && sizeof(T) >= 4 ? 256 : 12;

template <class T>
void select(PyArray_SortFunc* sort, T* values, std::int64_t count, std::int64_t* ranks,
            std::int64_t rank_count) {
  const auto finish = [=](T* first, T* last) { sort(first, last - first, nullptr); };
  Selection{values, Before{}, finish, kShort<T>}.run(count, ranks, ranks + rank_count);
}

template <class T>
void argselect(PyArray_ArgSortFunc* argsort, T* values, npy_intp* order, std::int64_t count,
               std::int64_t* ranks, std::int64_t rank_count) {
  // NumPy's unstable argsort may assume that it is given all the indices, in order.
  if (count <= kShort<T>) return void(argsort(values, order, count, nullptr));
  const auto before = [=](npy_intp a, npy_intp b) { return Before{}(values[a], values[b]); };
  const auto finish = [=](npy_intp* first, npy_intp* last) { std::sort(first, last, before); };
  Selection{order, before, finish, std::int64_t{8}}.run(count, ranks, ranks + rank_count);
}

template <class Function>
std::uintptr_t address(Function* function) {
  return reinterpret_cast<std::uintptr_t>(function);
}

template <class T>
std::uintptr_t selector(bool indirect) {
  return indirect ? address(argselect<T>) : address(select<T>);
}

std::uintptr_t select_function(int type_number, bool indirect) {
  switch (type_number) {
    case NPY_BOOL:
    case NPY_UINT8:
      return selector<std::uint8_t>(indirect);
    case NPY_UINT16:
      return selector<std::uint16_t>(indirect);
    case NPY_UINT32:
      return selector<std::uint32_t>(indirect);
    case NPY_UINT64:
      return selector<std::uint64_t>(indirect);
    case NPY_INT8:
      return selector<std::int8_t>(indirect);
    case NPY_INT16:
      return selector<std::int16_t>(indirect);
    case NPY_INT32:
      return selector<std::int32_t>(indirect);
    case NPY_INT64:
      return selector<std::int64_t>(indirect);
    case NPY_FLOAT16:
      return selector<Half>(indirect);
    case NPY_FLOAT32:
      return selector<float>(indirect);
    case NPY_FLOAT64:
      return selector<double>(indirect);
    case NPY_COMPLEX64:
      return selector<std::complex<float>>(indirect);
    case NPY_COMPLEX128:
      return selector<std::complex<double>>(indirect);
    default:
      throw Refusal("partitioning is supported on numbers alone");
  }
}

std::uintptr_t sort_function(int type_number, bool indirect, bool stable) {
  const nb::object dtype = checked(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type_number)));
  const PyArray_ArrFuncs* table =
      PyDataType_GetArrFuncs(reinterpret_cast<PyArray_Descr*>(dtype.ptr()));
  const NPY_SORTKIND kind = stable ? NPY_STABLESORT : NPY_QUICKSORT;
  const std::uintptr_t found =
      indirect ? address(table->argsort[kind]) : address(table->sort[kind]);
  if (found == 0) {
    throw Refusal(fmt::format("this version of NumPy offers no C function that sorts {}",
                              nb::str(dtype).c_str()));
  }
  return found;
}

}  // namespace

void bind_sorting(nb::module_& module) {
  using namespace nb::literals;
  module.def("sort_function", sort_function, "type_number"_a, "indirect"_a, "stable"_a);
  module.def("select_function", select_function, "type_number"_a, "indirect"_a);
}

}  // namespace levada::python
