#include "python/result_arrays.hpp"

#include <algorithm>
#include <cstring>

#include "python/short_vector.hpp"
#include "runtime/buffers.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

// NumPy frees and resizes an array's data through these, so a result can own a buffer of ours.
void* allocate_data(void*, std::size_t bytes) {
  return runtime::buffer_data(runtime::allocate(static_cast<long>(bytes), 0));
}

void* allocate_zeroed_data(void*, std::size_t count, std::size_t item_size) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, item_size, &bytes)) return nullptr;
  void* data = allocate_data(nullptr, bytes);
  return data != nullptr ? std::memset(data, 0, bytes) : nullptr;
}

void free_data(void*, void* data, std::size_t) {
  runtime::release(reinterpret_cast<levada_owner>(data));
}

void* resize_data(void*, void* data, std::size_t bytes) {
  void* resized = allocate_data(nullptr, bytes);
  if (resized == nullptr || data == nullptr) return resized;
  const auto buffer = reinterpret_cast<levada_owner>(data);
  std::memcpy(resized, data, std::min<std::size_t>(bytes, runtime::buffer_bytes(buffer)));
  runtime::release(buffer);
  return resized;
}

nb::handle memory_handler() {
  static PyDataMem_Handler handler{
      "levada", 1, {nullptr, allocate_data, allocate_zeroed_data, resize_data, free_data}};
  static const nb::handle capsule =
      checked(PyCapsule_New(&handler, "mem_handler", nullptr)).release();
  return capsule;
}

levada_owner owner(const ResultArray& result) { return result.cells[0].reference.owner; }
void* address(const ResultArray& result) {
  return static_cast<char*>(result.cells[0].reference.address) + result.shift;
}
long extent(const ResultArray& result, int axis) { return result.cells[1 + axis].integer; }
long item_size(const ResultArray& result) { return PyDataType_ELSIZE(result.form->type.dtype); }
long byte_stride(const ResultArray& result, int axis) {
  // The stride of an axis with one element is arbitrary, and may wrap harmlessly.
  const unsigned long stride = result.cells[1 + result.form->type.rank + axis].integer;
  return static_cast<long>(stride * item_size(result));
}

nb::object new_array(PyArray_Descr* dtype, int rank, const npy_intp* shape, const npy_intp* strides,
                     void* data, bool writable) {
  Py_INCREF(dtype);
  return checked(PyArray_NewFromDescr(&PyArray_Type, dtype, rank, shape, strides, data,
                                      writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

/// An array over the result's memory that does nothing yet to keep it alive.
nb::object bare_array(const ResultArray& result, bool writable) {
  // Given a null address, which only an empty array has, NumPy would allocate.
  alignas(16) static char nothing[16];
  const ArrayType& type = result.form->type;
  npy_intp shape[NPY_MAXDIMS];
  npy_intp strides[NPY_MAXDIMS];
  for (int axis = 0; axis < type.rank; ++axis) {
    shape[axis] = extent(result, axis);
    strides[axis] = byte_stride(result, axis);
  }
  return new_array(type.dtype, type.rank, shape, strides,
                   address(result) != nullptr ? address(result) : nothing, writable);
}

nb::object owning(nb::object array, levada_owner buffer) {
  reinterpret_cast<PyArrayObject_fields*>(array.ptr())->mem_handler =
      memory_handler().inc_ref().ptr();
  PyArray_ENABLEFLAGS(as_array(array), NPY_ARRAY_OWNDATA);
  runtime::retain(buffer);
  return array;
}

nb::object view_of(nb::handle base, const ResultArray& result) {
  const bool writable = result.form->type.writable && PyArray_ISWRITEABLE(as_array(base));
  nb::object view = bare_array(result, writable);
  if (PyArray_SetBaseObject(as_array(view), base.inc_ref().ptr()) < 0) throw nb::python_error();
  return view;
}

/// Whether it shows each byte of its buffer once, with its axes in any order.
bool fills_buffer(const ResultArray& result) {
  if (address(result) != runtime::buffer_data(owner(result))) return false;
  const int rank = result.form->type.rank;
  for (int axis = 0; axis < rank; ++axis) {
    if (extent(result, axis) == 0) return runtime::buffer_bytes(owner(result)) == 0;
  }
  long covered = item_size(result);
  for (int step = 0; step < rank; ++step) {
    if (extent(result, step) == 1) continue;
    int next = 0;
    while (next < rank && (extent(result, next) == 1 || byte_stride(result, next) != covered)) {
      ++next;
    }
    if (next == rank) return false;
    covered *= extent(result, next);
  }
  return covered == runtime::buffer_bytes(owner(result));
}

bool describes(const ResultArray& result, nb::handle object) {
  PyArrayObject* array = as_array(object);
  const ArrayType& type = result.form->type;
  if (PyArray_DATA(array) != address(result) || PyArray_NDIM(array) != type.rank ||
      PyArray_DESCR(array)->kind != type.dtype->kind ||
      PyArray_ITEMSIZE(array) != item_size(result) ||
      (PyArray_ISWRITEABLE(array) && !type.writable)) {
    return false;
  }
  for (int axis = 0; axis < type.rank; ++axis) {
    if (PyArray_DIM(array, axis) != extent(result, axis)) return false;
  }
  if (PyArray_SIZE(array) == 0) return true;
  for (int axis = 0; axis < type.rank; ++axis) {
    const bool stride_matters = extent(result, axis) > 1;
    if (stride_matters && PyArray_STRIDE(array, axis) != byte_stride(result, axis)) return false;
  }
  return true;
}

class ArrayMaker {
 public:
  ArrayMaker(std::span<ResultArray> results, std::span<const nb::object> inputs)
      : results_(results), inputs_(inputs), bases_(results.size()) {}

  void make_all() {
    // Owners first, so that a view which comes before its owner still has it as its base.
    for (ResultArray& result : results_) {
      if (runtime::is_buffer(owner(result)) && result.form->type.writable &&
          !find_base(owner(result)) && fills_buffer(result)) {
        result.object = bases_.push_back(owning(bare_array(result, true), owner(result)));
      }
    }
    for (ResultArray& result : results_) {
      if (!result.object.is_valid()) result.object = make(result);
    }
  }

 private:
  nb::object make(const ResultArray& result) {
    if (owner(result) == 0) return copy_of(result);
    if (result.form->may_be_input) {
      if (const nb::handle same = find_same(result)) return nb::borrow(same);
    }
    return view_of(base_for(result), result);
  }

  static nb::object copy_of(const ResultArray& result) {
    nb::object copy = checked(PyArray_NewCopy(as_array(bare_array(result, false)), NPY_KEEPORDER));
    if (!result.form->type.writable) PyArray_CLEARFLAGS(as_array(copy), NPY_ARRAY_WRITEABLE);
    return copy;
  }

  nb::handle find_same(const ResultArray& result) const {
    if (runtime::is_input(owner(result))) {
      const nb::handle input = inputs_[runtime::input_number(owner(result))];
      if (describes(result, input)) return input;
    }
    for (const ResultArray& other : results_) {
      if (other.object.is_valid() && other.form->may_be_input && owner(other) == owner(result) &&
          other.form->type.writable == result.form->type.writable &&
          describes(result, other.object)) {
        return other.object;
      }
    }
    return {};
  }

  nb::handle find_base(levada_owner buffer) const {
    for (const nb::object& base : bases_) {
      if (PyArray_BYTES(as_array(base)) == runtime::buffer_data(buffer)) return base;
    }
    return {};
  }

  nb::handle base_for(const ResultArray& result) {
    const levada_owner buffer = owner(result);
    if (runtime::is_input(buffer)) return inputs_[runtime::input_number(buffer)];
    if (const nb::handle base = find_base(buffer)) return base;
    const npy_intp length = runtime::buffer_bytes(buffer) / item_size(result);
    return bases_.push_back(owning(
        new_array(result.form->type.dtype, 1, &length, nullptr, runtime::buffer_data(buffer), true),
        buffer));
  }

  std::span<ResultArray> results_;
  std::span<const nb::object> inputs_;
  ShortVector<nb::object, 16> bases_;  ///< The one array that owns each buffer.
};

}  // namespace

void make_arrays(std::span<ResultArray> results, const InputArrays& inputs) {
  for (ResultArray& result : results) {
    if (!inputs.copies.is_empty() && runtime::is_input(owner(result)))
      result.shift = inputs.copies.shift(runtime::input_number(owner(result)));
  }
  ArrayMaker(results, inputs.objects).make_all();
}

}  // namespace levada::python
