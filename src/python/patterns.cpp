#include "python/patterns.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <utility>

#include "runtime/buffers.hpp"
#include "support/overloaded.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

bool same_elements(const PyArray_Descr* actual, const PyArray_Descr* wanted) {
  return actual == wanted ||
         (PyTypeNum_ISNUMBER(actual->type_num) && actual->kind == wanted->kind &&
          PyDataType_ELSIZE(actual) == PyDataType_ELSIZE(wanted) &&
          PyArray_ISNBO(actual->byteorder));
}

bool match_array(const ArrayType& type, PyObject* object, Inputs& inputs) {
  if (!PyArray_CheckExact(object)) return false;
  PyArrayObject* array = as_array(object);
  if (PyArray_NDIM(array) != type.rank || !same_elements(PyArray_DESCR(array), type.dtype) ||
      static_cast<bool>(PyArray_ISWRITEABLE(array)) != type.writable) {
    return false;
  }
  const auto position = inputs.arrays.end() - inputs.arrays.begin();
  inputs.arrays.push_back(nb::borrow(object));
  levada_cell& cell =
      inputs.cells.push_back({.reference = {runtime::input_owner(position), PyArray_DATA(array)}});
  if (!PyArray_ISALIGNED(array)) [[unlikely]]
    inputs.copies.want(position, array, cell);
  for (int axis = 0; axis < type.rank; ++axis) {
    inputs.cells.push_back({.integer = PyArray_DIM(array, axis)});
  }
  // Item sizes are powers of two, and a division for each axis would show in a short call.
  const npy_intp item_size = PyDataType_ELSIZE(type.dtype);
  const int shift = std::countr_zero(static_cast<std::size_t>(item_size));
  for (int axis = 0; axis < type.rank; ++axis) {
    const npy_intp stride = PyArray_STRIDE(array, axis);
    if ((stride & (item_size - 1)) != 0 && PyArray_DIM(array, axis) > 1) return false;
    inputs.cells.push_back({.integer = stride >> shift});
  }
  return true;
}

bool match_same(PyObject* wanted, PyObject* object);

// `==` is too loose: range(0) equals range(5, 5), slice(1) equals slice(1.0), and 0.0 equals -0.0.
[[gnu::noinline]] bool same_parts(nb::handle wanted, nb::handle object,
                                  std::initializer_list<const char*> names) {
  return std::ranges::all_of(names, [&](const char* name) {
    return match_same(nb::getattr(wanted, name).ptr(), nb::getattr(object, name).ptr());
  });
}

bool match_same(PyObject* wanted, PyObject* object) {
  if (object == wanted) return true;
  if (Py_TYPE(object) != Py_TYPE(wanted)) return false;
  if (PyRange_Check(object) || PySlice_Check(object)) {
    return same_parts(wanted, object, {"start", "stop", "step"});
  }
  if (PyComplex_CheckExact(object)) return same_parts(wanted, object, {"real", "imag"});
  if (PyTuple_CheckExact(object)) {
    return std::ranges::equal(items_of(wanted), items_of(object), match_same);
  }
  if (PyFloat_CheckExact(object)) {
    return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(object)) ==
           std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(wanted));
  }
  if (PyArray_IsScalar(object, Number)) {
    return nb::handle(object).attr("tobytes")().equal(nb::handle(wanted).attr("tobytes")());
  }
  return (PyUnicode_CheckExact(object) || PyLong_CheckExact(object) || PyBytes_CheckExact(object) ||
          PyArray_DescrCheck(object)) &&
         nb::handle(object).equal(nb::handle(wanted));
}

bool match_keys(PyObject* wanted, PyObject* object) {
  if (!PyDict_CheckExact(object) || PyDict_GET_SIZE(object) != Py_SIZE(wanted)) return false;
  Py_ssize_t cursor = 0;
  PyObject* key = nullptr;
  return std::ranges::all_of(items_of(wanted), [&](PyObject* expected) {
    return PyDict_Next(object, &cursor, &key, nullptr) &&
           match_same(expected, nb::borrow(key).ptr());
  });
}

// A function that is unpickled for each of a worker's tasks has a new code object each time.
bool match_code(nb::handle wanted, nb::handle code) {
  return code.is(wanted) || nb::borrow(code).equal(wanted);
}

bool is_none_of(const std::vector<std::size_t>& steps, PyObject* object, const Inputs& inputs) {
  return std::ranges::none_of(steps,
                              [&](std::size_t step) { return inputs.found[step].ptr() == object; });
}

nb::object item_at(PyObject* sequence, std::size_t position) {
  const bool is_there = sequence != nullptr &&
                        (PyTuple_Check(sequence) || PyList_Check(sequence)) &&
                        std::cmp_less(position, Py_SIZE(sequence));
  return nb::borrow(is_there ? PySequence_Fast_GET_ITEM(sequence, position) : nullptr);
}

/// `found`, the result of a look-up in which only an AttributeError means absence.
nb::object unless_failed(nb::object found) {
  if (!found.is_valid() && PyErr_Occurred() != nullptr) {
    if (!PyErr_ExceptionMatches(PyExc_AttributeError)) throw nb::python_error();
    PyErr_Clear();
  }
  return found;
}

constexpr std::size_t kUnbounded = std::numeric_limits<std::size_t>::max();

}  // namespace

ByteBounds byte_bounds(PyArrayObject* array) {
  const auto origin = reinterpret_cast<std::intptr_t>(PyArray_DATA(array));
  ByteBounds bounds{origin, origin + PyArray_ITEMSIZE(array)};
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_DIM(array, axis) == 0) return {0, 0};
    const npy_intp reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
    (reach < 0 ? bounds.begin : bounds.end) += reach;
  }
  return bounds;
}

Pattern Pattern::parse(const Description& description, std::size_t steps) {
  const auto others = [&] {
    std::vector<std::size_t> listed;
    for (nb::handle step : description.field(2)) listed.push_back(description.below(step, steps));
    return listed;
  };
  if (description.is("array", 3)) return {description.array_type()};
  if (description.is("scalar", 1)) {
    if (const auto type = ScalarType::of(description.type(1))) return {*type};
    description.refuse("does not give a supported number type");
  }
  if (description.is("sized", 2)) {
    PyTypeObject* type = description.type(1);
    if (!PyType_FastSubclass(type, Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_LIST_SUBCLASS)) {
      description.refuse("does not give a tuple or list type");
    }
    return {Sized{type, description.below(description.field(2), kUnbounded)}};
  }
  if (description.is("keys", 1)) {
    if (!PyTuple_Check(description.field(1).ptr())) description.refuse("does not give a tuple");
    return {Keys{description.field(1).ptr()}};
  }
  if (description.is("object", 2)) return {Object{description.type(1), others()}};
  if (description.is("function", 2)) return {Function{description.field(1).ptr(), others()}};
  if (description.is("again", 1)) return {Again{description.below(description.field(1), steps)}};
  if (description.is("same", 1)) return {Same{description.field(1).ptr()}};
  if (description.is("lock", 0)) return {Any{true}};
  if (description.is("any", 0)) return {Any{}};
  if (description.is("absent", 0)) return {Absent{}};
  description.refuse("is not a pattern");
}

bool Pattern::match(PyObject* object, Inputs& inputs) const {
  if (object == nullptr) return std::holds_alternative<Absent>(kind);
  return levada::match(
      kind, [&](const ArrayType& type) { return match_array(type, object, inputs); },
      [&](const ScalarType& type) { return type.store(object, inputs.cells.push_back({})); },
      [&](const Sized& sized) {
        return Py_TYPE(object) == sized.type && std::cmp_equal(Py_SIZE(object), sized.length);
      },
      [&](const Keys& keys) { return match_keys(keys.tuple, object); },
      [&](const Object& wanted) {
        return Py_TYPE(object) == wanted.type && is_none_of(wanted.others, object, inputs);
      },
      [&](const Function& wanted) {
        return PyFunction_Check(object) && match_code(wanted.code, PyFunction_GET_CODE(object)) &&
               is_none_of(wanted.others, object, inputs);
      },
      [&](const Again& again) { return inputs.found[again.step].ptr() == object; },
      [&](const Same& same) { return match_same(same.object, object); },
      [](const Any&) { return true; }, [](const Absent&) { return false; });
}

Source Source::parse(const Description& description, std::size_t steps) {
  const auto holder = [&] { return description.below(description.field(1), steps); };
  const auto number = [&](std::size_t field) {
    return description.below(description.field(field), kUnbounded);
  };
  if (description.is("argument", 1)) return {Kind::Argument, 0, number(1)};
  if (description.is("constant", 1)) return {Kind::Constant, 0, 0, description.field(1).ptr()};
  if (description.is("index", 2)) return {Kind::Index, holder(), number(2)};
  if (description.is("item", 2)) return {Kind::Item, holder(), 0, description.field(2).ptr()};
  if (description.is("attribute", 2)) {
    PyObject* name = description.field(2).ptr();
    if (!PyUnicode_Check(name)) description.refuse("does not give a name");
    return {Kind::Attribute, holder(), 0, name};
  }
  if (description.is("through", 2)) return {Kind::Through, holder(), 0, description.field(2).ptr()};
  if (description.is("cell", 1)) return {Kind::Cell, holder()};
  if (description.is("globals", 1)) return {Kind::Globals, holder()};
  if (description.is("closure", 2)) return {Kind::Closure, holder(), number(2)};
  description.refuse("is not a source");
}

nb::object Source::fetch(std::span<PyObject* const> arguments, const Inputs& inputs) const {
  if (kind == Kind::Argument) {
    return nb::borrow(position < arguments.size() ? arguments[position] : nullptr);
  }
  if (kind == Kind::Constant) return nb::borrow(key);
  PyObject* from = inputs.found[holder].ptr();
  if (from == nullptr) return {};
  if (kind == Kind::Item && PyDict_Check(from)) {
    return unless_failed(nb::borrow(PyDict_GetItemWithError(from, key)));
  }
  if (kind == Kind::Attribute) return unless_failed(nb::steal(PyObject_GetAttr(from, key)));
  if (kind == Kind::Through) return nb::handle(key)(nb::handle(from));
  if (kind == Kind::Index) return item_at(from, position);
  if (kind == Kind::Cell && PyCell_Check(from)) return nb::borrow(PyCell_GET(from));
  if (kind == Kind::Globals && PyFunction_Check(from)) {
    return nb::borrow(PyFunction_GET_GLOBALS(from));
  }
  if (kind == Kind::Closure && PyFunction_Check(from)) {
    return item_at(PyFunction_GET_CLOSURE(from), position);
  }
  return {};
}

// Most steps do less work than a call to `fetch` and one to `match` would cost.
[[gnu::flatten]] bool follow_steps(std::span<const std::pair<Source, Pattern>> steps,
                                   std::span<PyObject* const> arguments, Inputs& inputs) {
  for (const auto& [source, pattern] : steps) {
    const nb::object& found = inputs.found.push_back(source.fetch(arguments, inputs));
    if (!pattern.match(found.ptr(), inputs)) return false;
  }
  return true;
}

bool bounds_overlap(PyArrayObject* first, PyArrayObject* second) {
  const ByteBounds one = byte_bounds(first);
  const ByteBounds other = byte_bounds(second);
  return one.begin < other.end && other.begin < one.end;
}

}  // namespace levada::python
