#include "python/patterns.hpp"

#include <bit>
#include <cstdint>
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
      !PyArray_ISALIGNED(array) || static_cast<bool>(PyArray_ISWRITEABLE(array)) != type.writable) {
    return false;
  }
  const levada_owner owner = runtime::input_owner(inputs.arrays.end() - inputs.arrays.begin());
  inputs.arrays.push_back(nb::borrow(object));
  inputs.cells.push_back({.reference = {owner, PyArray_DATA(array)}});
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

bool match_items(const Pattern::Items& items, PyObject* object, Inputs& inputs) {
  if (Py_TYPE(object) != items.type) return false;
  // Measured anew for each item, in case a comparison ran code that changed the list.
  const auto has_length = [&] {
    return std::cmp_equal(PySequence_Fast_GET_SIZE(object), items.patterns.size());
  };
  for (std::size_t position = 0; position < items.patterns.size() && has_length(); ++position) {
    const nb::object item = nb::borrow(PySequence_Fast_GET_ITEM(object, position));
    if (!items.patterns[position].match(item.ptr(), inputs)) return false;
  }
  return has_length();
}

// `==` is too loose: range(0) equals range(5, 5), and slice(1) equals slice(1.0).
bool same_bounds(nb::handle first, nb::handle second) {
  for (const char* name : {"start", "stop", "step"}) {
    const nb::object mine = first.attr(name);
    const nb::object theirs = second.attr(name);
    const bool are_integers =
        Py_TYPE(mine.ptr()) == Py_TYPE(theirs.ptr()) &&
        (PyLong_CheckExact(mine.ptr()) || PyArray_IsScalar(mine.ptr(), Integer));
    if (!mine.is(theirs) && !(are_integers && mine.equal(theirs))) return false;
  }
  return true;
}

bool match_same(PyObject* wanted, PyObject* object) {
  if (object == wanted) return true;
  if (Py_TYPE(object) != Py_TYPE(wanted)) return false;
  if (PyRange_Check(object) || PySlice_Check(object)) return same_bounds(wanted, object);
  return (PyUnicode_CheckExact(object) || PyArray_DescrCheck(object)) &&
         nb::handle(object).equal(nb::handle(wanted));
}

struct ByteBounds {
  std::intptr_t begin;
  std::intptr_t end;
};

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

}  // namespace

Pattern Pattern::parse(const Description& description) {
  if (description.is("array", 3)) return {description.array_type()};
  if (description.is("scalar", 1)) {
    if (const auto type = ScalarType::of(description.type(1))) return {*type};
    description.refuse("does not give a supported number type");
  }
  if (description.is("items", 2)) {
    PyTypeObject* type = description.type(1);
    if (!PyType_FastSubclass(type, Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_LIST_SUBCLASS)) {
      description.refuse("does not give a tuple or list type");
    }
    return {Items{type, description.parse_each(2, parse)}};
  }
  if (description.is("same", 1)) return {Same{description.field(1).ptr()}};
  if (description.is("absent", 0)) return {Absent{}};
  description.refuse("is not a pattern");
}

void Pattern::count(InputCount& total) const {
  levada::match(
      kind,
      [&](const ArrayType& type) {
        total.cells += type.cells();
        ++total.arrays;
      },
      [&](const ScalarType&) { ++total.cells; },
      [&](const Items& items) {
        for (const Pattern& pattern : items.patterns) pattern.count(total);
      },
      [](const Same&) {}, [](const Absent&) {});
}

bool Pattern::match(PyObject* object, Inputs& inputs) const {
  if (object == nullptr) return std::holds_alternative<Absent>(kind);
  return levada::match(
      kind, [&](const ArrayType& type) { return match_array(type, object, inputs); },
      [&](const ScalarType& type) { return type.store(object, inputs.cells.push_back({})); },
      [&](const Items& items) { return match_items(items, object, inputs); },
      [&](const Same& same) { return match_same(same.object, object); },
      [](const Absent&) { return false; });
}

Source Source::parse(const Description& description) {
  if (description.is("item", 2)) {
    if (!PyDict_Check(description.field(1).ptr())) description.refuse("does not give a dict");
    return {Kind::Item, description.field(1).ptr(), description.field(2).ptr()};
  }
  if (description.is("cell", 1)) {
    if (!PyCell_Check(description.field(1).ptr())) description.refuse("does not give a cell");
    return {Kind::Cell, description.field(1).ptr(), nullptr};
  }
  if (description.is("attribute", 2)) {
    if (!PyUnicode_Check(description.field(2).ptr())) description.refuse("does not give a name");
    return {Kind::Attribute, description.field(1).ptr(), description.field(2).ptr()};
  }
  description.refuse("is not a source");
}

nb::object Source::fetch() const {
  if (kind == Kind::Cell) return nb::borrow(PyCell_GET(holder));
  nb::object found = kind == Kind::Item ? nb::borrow(PyDict_GetItemWithError(holder, key))
                                        : nb::steal(PyObject_GetAttr(holder, key));
  if (!found.is_valid() && PyErr_Occurred() != nullptr) {
    if (!PyErr_ExceptionMatches(PyExc_AttributeError)) throw nb::python_error();
    PyErr_Clear();
  }
  return found;
}

bool bounds_overlap(PyArrayObject* first, PyArrayObject* second) {
  const ByteBounds one = byte_bounds(first);
  const ByteBounds other = byte_bounds(second);
  return one.begin < other.end && other.begin < one.end;
}

}  // namespace levada::python
