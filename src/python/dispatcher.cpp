#define LEVADA_IMPORTS_NUMPY
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <pthread.h>
#include <structmember.h>

#include <cstddef>
#include <new>

#include "python/arguments.hpp"
#include "python/bindings.hpp"
#include "python/capturing.hpp"
#include "python/error_state.hpp"
#include "python/gil.hpp"
#include "python/numpy_api.hpp"
#include "python/profiling.hpp"
#include "python/signal_timer.hpp"
#include "python/text.hpp"
#include "python/variant.hpp"
#include "runtime/buffers.hpp"
#include "runtime/openmp.hpp"
#include "runtime/thread_limit.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

// Written on the C API, since nanobind would make each call go through a bound `__call__`.
struct Dispatcher {
  PyObject base;
  /// The plain ones, and those for a profile. Each is a tuple, or null. `_add` replaces it, so a
  /// call in progress keeps the one that it began with.
  PyObject* variants[2];
  /// Null, or the function whose parameters a call is matched to without `_bind`.
  PyObject* function;
  PyObject* weak_references;
  Py_ssize_t positional;
};

Dispatcher& dispatcher(PyObject* self) { return *reinterpret_cast<Dispatcher*>(self); }

template <class Body>
PyObject* translating_errors(Body body) {
  try {
    return body().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const nb::builtin_exception& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const DeviceError& error) {
    set_device_error(error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// A key is quicker than `thread_local` here, for the reason given in runtime/buffers.cpp.
const pthread_key_t has_called_key = [] {
  pthread_key_t key;
  pthread_key_create(&key, nullptr);
  return key;
}();

[[gnu::noinline]] void meet_thread() {
  const nb::object limit = nb::module_::import_("levada._workers").attr("thread_limit")();
  runtime::limit_threads(nb::cast<int>(limit));
  pthread_setspecific(has_called_key, &has_called_key);
}

/// Null if no variant accepts.
nb::object try_variants(PyObject* self, std::span<PyObject* const> arguments) {
  const nb::object variants = nb::borrow(dispatcher(self).variants[is_profiling()]);
  if (!variants.is_valid()) return {};
  for (PyObject* variant : items_of(variants)) {
    nb::object result = nb::inst_ptr<Variant>(variant)->run(arguments);
    if (result.is_valid()) return result;
  }
  return {};
}

nb::object dispatch(PyObject* self, nb::handle arguments) {
  nb::object result = try_variants(self, items_of(arguments));
  if (result.is_valid()) return result;
  return call_python(nb::getattr(self, "_miss"), arguments);
}

PyObject* call_unrecorded(PyObject* self, PyObject* arguments) {
  return translating_errors([&] {
    if (!PyTuple_Check(arguments)) throw nb::type_error("`_capture` takes a tuple");
    return dispatch(self, arguments);
  });
}

PyObject* call(PyObject* self, PyObject* positional, PyObject* keywords) {
  return translating_errors([&]() -> nb::object {
    if (pthread_getspecific(has_called_key) == nullptr) meet_thread();
    nb::object arguments = nb::borrow(positional);
    if (PyTuple_GET_SIZE(positional) != dispatcher(self).positional ||
        (keywords != nullptr && PyDict_GET_SIZE(keywords) != 0)) {
      arguments = bind_arguments(dispatcher(self).function, positional, keywords);
    }
    if (!arguments.is_valid()) {
      arguments = checked(PyObject_Call(nb::getattr(self, "_bind").ptr(), positional, keywords));
      if (!PyTuple_Check(arguments.ptr())) throw nb::type_error("`_bind` did not return a tuple");
    }
    if (numpy_traps_errors()) return call_python(nb::getattr(self, "_trapped"), arguments);
    nb::object reason;
    try {
      return is_capturing ? call_python(nb::getattr(self, "_capture"), arguments)
                          : dispatch(self, arguments);
    } catch (const nb::python_error& error) {
      if (!error.matches(nb::module_::import_("levada._errors").attr("Abandoned"))) throw;
      reason = error.value().attr("reason");
    }
    return call_python(nb::getattr(self, "_abandoned"), arguments, reason);
  });
}

PyObject* run(PyObject* self, PyObject* positional, PyObject* keywords) {
  static const char* names[] = {"arguments", "declined", nullptr};
  PyObject* arguments = nullptr;
  PyObject* declined = nullptr;
  if (!PyArg_ParseTupleAndKeywords(positional, keywords, "O!O:_run", const_cast<char**>(names),
                                   &PyTuple_Type, &arguments, &declined)) {
    return nullptr;
  }
  return translating_errors([&] {
    const nb::object result = try_variants(self, items_of(arguments));
    return result.is_valid() ? result : nb::borrow(declined);
  });
}

PyObject* add(PyObject* self, PyObject* variant) {
  return translating_errors([&] {
    if (!nb::isinstance<Variant>(variant) || !nb::inst_ready(variant)) {
      throw nb::type_error("`_add` takes a Variant");
    }
    const nb::object added = nb::make_tuple(nb::handle(variant));
    PyObject*& variants =
        dispatcher(self).variants[nb::inst_ptr<Variant>(variant)->is_for_profile()];
    // Making a tuple may collect garbage, and so let another thread add one first.
    while (true) {
      const nb::object before = nb::borrow(variants);
      nb::object after = before.is_valid() ? before + added : added;
      if (variants != before.ptr()) continue;
      Py_XSETREF(variants, after.release().ptr());
      return nb::none();
    }
  });
}

int initialize(PyObject* self, PyObject* positional, PyObject* keywords) {
  static const char* names[] = {"positional", "function", nullptr};
  PyObject* function = nullptr;
  if (!PyArg_ParseTupleAndKeywords(positional, keywords, "n|O!:Dispatcher",
                                   const_cast<char**>(names), &dispatcher(self).positional,
                                   &PyFunction_Type, &function)) {
    return -1;
  }
  runtime::preload_openmp();
  Py_XSETREF(dispatcher(self).function, Py_XNewRef(function));
  return 0;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  for (PyObject* variants : dispatcher(self).variants) Py_VISIT(variants);
  Py_VISIT(dispatcher(self).function);
  return 0;
}

int clear(PyObject* self) {
  for (PyObject*& variants : dispatcher(self).variants) Py_CLEAR(variants);
  Py_CLEAR(dispatcher(self).function);
  return 0;
}

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  if (dispatcher(self).weak_references != nullptr) PyObject_ClearWeakRefs(self);
  clear(self);
  type->tp_free(self);
  Py_DECREF(type);
}

template <class Function>
PyType_Slot slot(int number, Function* function) {
  return {number, reinterpret_cast<void*>(function)};
}

nb::object dispatcher_type() {
  static PyMethodDef methods[] = {
      {"_add", add, METH_O, nullptr},
      {"_capture", call_unrecorded, METH_O, nullptr},
      {"_run", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(run)),
       METH_VARARGS | METH_KEYWORDS, nullptr},
      {}};
  static PyMemberDef members[] = {
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Dispatcher, weak_references), READONLY, nullptr},
      {}};
  PyType_Slot slots[] = {slot(Py_tp_new, PyType_GenericNew),
                         slot(Py_tp_init, initialize),
                         slot(Py_tp_call, call),
                         slot(Py_tp_traverse, traverse),
                         slot(Py_tp_clear, clear),
                         slot(Py_tp_dealloc, deallocate),
                         {Py_tp_methods, methods},
                         {Py_tp_members, members},
                         {}};
  PyType_Spec spec{"levada._core.Dispatcher", sizeof(Dispatcher), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};
  return checked(PyType_FromSpec(&spec));
}

// A variant needs no `tp_clear`: any cycle through it passes through its list.
int traverse_variant(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<Variant>(self)->kept().ptr());
  return 0;
}

}  // namespace

void bind_calls(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  set_up_signal_timer();
  set_up_error_state();

  using Objects = const std::vector<nb::object>&;
  const PyType_Slot variant_slots[] = {slot(Py_tp_traverse, traverse_variant), {}};
  nb::class_<Variant>(module, "Variant", nb::is_final(), nb::type_slots(variant_slots))
      .def(nb::init<nb::pointer_and_handle<driver::Executable>, const Variant::Steps&,
                    Variant::Apart, Objects, nb::callable, std::vector<std::size_t>>(),
           "executable"_a, "steps"_a, "apart"_a, "forms"_a, "make_error"_a,
           "unwritten"_a = nb::tuple())
      .def(
          "accepts",
          [](const Variant& variant, const nb::tuple& arguments) {
            return variant.accepts(items_of(arguments));
          },
          "arguments"_a)
      .def(
          "run",
          [](const Variant& variant, const nb::tuple& arguments, nb::handle declined) {
            runtime::preload_openmp();
            const nb::object result = variant.run(items_of(arguments));
            return result.is_valid() ? result : nb::borrow(declined);
          },
          "arguments"_a, "declined"_a.none());
  module.attr("Dispatcher") = dispatcher_type();
  module.def("numpy_traps_errors", numpy_traps_errors);
  module.def("live_buffers", runtime::live_buffers);
}

}  // namespace levada::python
