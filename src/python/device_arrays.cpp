#include "python/device_arrays.hpp"

#include <fmt/core.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/gil.hpp"
#include "python/numpy_api.hpp"
#include "runtime/buffers.hpp"
#include "runtime/device/loan.hpp"
#include "support/error.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

using namespace runtime::device;

/// Keeps memory of ours from the pool while another library has it.
struct DeviceMemory {
  Pool::Memory memory;
};

SharingAdapter& sharing(const Loan& loan) {
  auto* adapter = dynamic_cast<SharingAdapter*>(&loan.gpu().adapter());
  if (adapter == nullptr)
    throw DeviceError("an OpenCL target cannot take device arrays; pass NumPy arrays");
  return *adapter;
}

PyArrayObject* array_in(nb::handle object) {
  if (!PyArray_Check(object.ptr())) throw nb::type_error("that is not a NumPy array");
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

char* start_of(nb::handle array) { return PyArray_BYTES(array_in(array)); }

std::span<char> span_of(nb::handle object) {
  PyArrayObject* array = array_in(object);
  const std::span shape(PyArray_DIMS(array), PyArray_NDIM(array));
  const std::span strides(PyArray_STRIDES(array), shape.size());
  return Strided{start_of(object),
                 PyArray_ITEMSIZE(array),
                 {shape.begin(), shape.end()},
                 {strides.begin(), strides.end()}}
      .span();
}

/// From the runtime's pool, since mapping and unmapping a large range takes longer than a launch.
nb::object untouched_bytes(npy_intp count) {
  const levada_owner buffer = runtime::allocate(count, 0);
  if (buffer == 0) throw std::bad_alloc();
  nb::capsule holder(runtime::buffer_data(buffer), [](void* data) noexcept {
    runtime::release(reinterpret_cast<levada_owner>(data));
  });
  nb::object array =
      checked(PyArray_SimpleNewFromData(1, &count, NPY_UINT8, runtime::buffer_data(buffer)));
  PyArray_SetBaseObject(array_in(array), holder.release().ptr());
  return array;
}

void lend(Loan& loan, nb::handle memory, std::size_t offset, std::size_t bytes, Handle address) {
  const std::optional<int> home = bytes > 0 ? sharing(loan).home_of(address) : loan.gpu().number();
  if (home != loan.gpu().number()) {
    const std::string_view dialect = title(loan.gpu().capabilities().dialect);
    throw DeviceError(fmt::format(
        "an array is {}, but the function's target is {} device {}",
        home ? fmt::format("on device {}", *home) : fmt::format("on no {} device", dialect),
        dialect, loan.gpu().number()));
  }
  loan.add(span_of(memory).subspan(offset, bytes), address);
}

/// Where the device has a view of `whole`, and our memory that holds it, if it is ours.
std::pair<Handle, std::optional<DeviceMemory>> put_on_device(Loan& loan, nb::handle view,
                                                             nb::handle whole) {
  const char* first = start_of(view);
  const std::span<char> host = span_of(whole);
  const ReleasedGil without_gil;
  std::shared_ptr<Mirror> mirror = loan.find(first);
  if (!mirror) loan.keep(mirror = std::make_shared<Mirror>(loan.gpu(), host));
  mirror->bring_to_device(false);
  const Place place = mirror->place_of(first);
  if (!mirror->memory()) return {place.memory + place.offset, std::nullopt};
  mirror->memory()->is_shared = true;
  return {place.memory + place.offset, DeviceMemory{mirror->memory()}};
}

/// For a result that only the device ever holds.
std::pair<Handle, DeviceMemory> allocate_shared(const Loan& loan, std::size_t bytes) {
  loan.gpu().require_same_process();
  const Pool::Memory memory = loan.gpu().allocate(bytes);
  memory->is_shared = true;
  return {memory->handle, {memory}};
}

void put_on_host(const Loan& loan, nb::handle array) {
  const std::shared_ptr<Mirror> mirror = loan.find(start_of(array));
  const ReleasedGil without_gil;
  if (mirror) mirror->bring_to_host(false);
}

/// Without `nb::ro`, it takes no capsule that is marked as read-only.
template <class... Access>
nb::tuple from_capsule(const nb::ndarray<Access...>& tensor) {
  using Tensor = nb::ndarray<Access...>;
  nb::list shape;
  nb::list strides;
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    shape.append(tensor.shape(axis));
    strides.append(tensor.stride(axis));
  }
  const nb::dlpack::dtype type = tensor.dtype();
  const nb::capsule holder(new Tensor(tensor),
                           [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(tensor.data()), nb::tuple(shape),
                        nb::tuple(strides), nb::make_tuple(type.code, type.bits, type.lanes),
                        !Tensor::ReadOnly, holder);
}

nb::object to_capsule(std::uintptr_t address, const std::vector<std::size_t>& shape,
                      const std::vector<std::int64_t>& strides,
                      std::pair<std::uint8_t, std::uint8_t> type, std::pair<int, int> device,
                      nb::handle owner) {
  return nb::ndarray<>(reinterpret_cast<void*>(address), shape.size(), shape.data(), owner,
                       strides.data(), {type.first, type.second, 1}, device.first, device.second)
      .cast(nb::rv_policy::reference);
}

}  // namespace

void bind_device_arrays(nb::module_& module) {
  const WithoutGil without_gil;
  const nb::class_<DeviceMemory> memory(module, "DeviceMemory", nb::is_final());
  nb::class_<Loan>(module, "Loan", nb::is_final())
      .def(
          "__init__",
          [](Loan* self, std::string_view target) { sharing(*new (self) Loan(Gpu::open(target))); },
          "target"_a)
      .def_prop_ro("stream", [](const Loan& loan) { return sharing(loan).stream(); })
      .def_prop_ro("device", [](const Loan& loan) { return loan.gpu().number(); })
      .def(
          "wait_for",
          [](const Loan& loan, std::uintptr_t stream) { sharing(loan).finish_stream(stream); },
          "stream"_a, without_gil)
      .def("lend", lend, "memory"_a, "offset"_a, "size"_a, "address"_a)
      .def(
          "is_host_argument",
          [](const Loan& loan, nb::handle array) { return loan.is_host_argument(start_of(array)); },
          "array"_a)
      .def("put_on_device", put_on_device, "view"_a, "whole"_a)
      .def("allocate", allocate_shared, "size"_a, without_gil)
      .def("put_on_host", put_on_host, "array"_a)
      .def("settle", &Loan::settle, without_gil);
  module.def(
      "set_loan", [](Loan* loan) { Loan::current() = loan; }, "loan"_a.none());
  module.def("untouched_bytes", untouched_bytes, "count"_a);
  module.def("from_dlpack_capsule", from_capsule<>, "capsule"_a);
  module.def("from_dlpack_capsule", from_capsule<nb::ro>, "capsule"_a);
  module.def("to_dlpack_capsule", to_capsule, "address"_a, "shape"_a, "strides"_a, "kind"_a,
             "device"_a, "owner"_a);
}

}  // namespace levada::python
