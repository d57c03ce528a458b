#include "python/results.hpp"

#include <utility>

#include "python/short_vector.hpp"
#include "runtime/buffers.hpp"
#include "support/error.hpp"
#include "support/overloaded.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

/// A form with its operands.
struct Result {
  const Form& form;
  const levada_cell* cells;

  bool is_choice() const { return std::holds_alternative<Form::Choice>(form.kind); }

  template <class Visit>
  void for_each_part(Visit visit) const {
    const levada_cell* next = cells + (is_choice() ? 1 : 0);
    for (const Form& part : form.parts) {
      visit(Result{part, next});
      next += part.cells;
    }
  }

  Result chosen() const {
    const auto pick = static_cast<std::size_t>(cells->integer);
    if (pick >= form.parts.size()) throw InternalError("a result picks a form that it lacks");
    const levada_cell* next = cells + 1;
    for (std::size_t skipped = 0; skipped < pick; ++skipped) next += form.parts[skipped].cells;
    return {form.parts[pick], next};
  }
};

using ResultArrays = ShortVector<ResultArray, 16>;

void release_references(Result result) {
  if (std::holds_alternative<ArrayForm>(result.form.kind)) {
    runtime::release(result.cells->reference.owner);
  } else if (std::holds_alternative<Form::Arrays>(result.form.kind)) {
    runtime::release(result.cells[0].reference.owner);
    runtime::release(result.cells[1].reference.owner);
  } else if (result.form.arrays > 0) {
    result.for_each_part(release_references);
  }
}

void collect_arrays(Result result, ResultArrays& arrays) {
  if (const auto* array = std::get_if<ArrayForm>(&result.form.kind)) {
    arrays.push_back({array, result.cells, {}});
  } else if (result.is_choice()) {
    collect_arrays(result.chosen(), arrays);
  } else {
    result.for_each_part([&](Result part) { collect_arrays(part, arrays); });
  }
}

nb::object list_of_arrays(const ArrayForm& form, const levada_cell* operands,
                          const InputArrays& inputs) {
  const auto* references = static_cast<const levada_reference*>(operands[0].reference.address);
  const auto* layouts = static_cast<const long*>(operands[1].reference.address);
  const long length = operands[2].integer;
  nb::object list = checked(PyList_New(length));
  std::vector<levada_cell> cells(form.type.cells());
  for (long row = 0; row < length; ++row) {
    cells[0].reference = references[row];
    for (std::size_t cell = 1; cell < cells.size(); ++cell) cells[cell].integer = *layouts++;
    ResultArray array{&form, cells.data(), {}};
    make_arrays({&array, 1}, inputs);
    PyList_SET_ITEM(list.ptr(), row, array.object.release().ptr());
  }
  return list;
}

nb::object assemble(Result result, ResultArray*& next_array, const InputArrays& inputs,
                    std::span<const nb::object> found) {
  const auto tuple_of_parts = [&] {
    nb::object tuple = checked(PyTuple_New(std::ssize(result.form.parts)));
    Py_ssize_t position = 0;
    result.for_each_part([&](Result part) {
      PyTuple_SET_ITEM(tuple.ptr(), position++,
                       assemble(part, next_array, inputs, found).release().ptr());
    });
    return tuple;
  };
  return match(
      result.form.kind, [&](const ArrayForm&) { return std::move(next_array++->object); },
      [&](const ScalarType& type) { return type.load(*result.cells); },
      [&](Form::Tuple) { return tuple_of_parts(); },
      [&](Form::List) { return checked(PySequence_List(tuple_of_parts().ptr())); },
      [&](Form::Call call) {
        return checked(PyObject_CallObject(call.function, tuple_of_parts().ptr()));
      },
      [&](Form::Same same) { return nb::borrow(same.object); },
      [&](Form::Found input) {
        if (input.step >= found.size() || !found[input.step].is_valid()) {
          throw InternalError("a result names an input that is not there");
        }
        return found[input.step];
      },
      [&](Form::Choice) { return assemble(result.chosen(), next_array, inputs, found); },
      [&](const Form::Arrays& list) { return list_of_arrays(list.each, result.cells, inputs); });
}

Form with_parts(Form form, const Description& description, std::size_t field) {
  form.parts = description.parse_each(field, Form::parse);
  for (const Form& part : form.parts) {
    form.cells += part.cells;
    form.arrays += part.arrays;
  }
  return form;
}

}  // namespace

Form Form::parse(const Description& description) {
  if (description.is("array", 4)) {
    const ArrayType type = description.array_type();
    return {.kind = ArrayForm{type, description.flag(4)}, .cells = type.cells(), .arrays = 1};
  }
  if (description.is("arrays", 3)) {
    return {.kind = Arrays{{description.array_type(), true}}, .cells = 3, .arrays = 1};
  }
  if (description.is("scalar", 1)) {
    if (const auto type = ScalarType::of(description.type(1))) return {.kind = *type, .cells = 1};
    description.refuse("does not give a supported number type");
  }
  if (description.is("tuple", 1)) return with_parts({Tuple{}}, description, 1);
  if (description.is("list", 1)) return with_parts({List{}}, description, 1);
  if (description.is("call", 2)) {
    return with_parts({Call{description.field(1).ptr()}}, description, 2);
  }
  if (description.is("same", 1)) return {Same{description.field(1).ptr()}};
  if (description.is("found", 1)) return {Found{nb::cast<std::size_t>(description.field(1))}};
  if (description.is("choice", 1))
    return with_parts({.kind = Choice{}, .cells = 1}, description, 1);
  description.refuse("is not a form");
}

nb::object Form::build(const levada_cell* operands, const InputArrays& input_arrays,
                       std::span<const nb::object> found) const {
  if (const auto* same = std::get_if<Same>(&kind)) return nb::borrow(same->object);  // often None
  const struct Owned : Result {
    ~Owned() { release_references(*this); }
  } result{{*this, operands}};
  ResultArrays made(arrays);
  if (arrays > 0) {
    collect_arrays(result, made);
    make_arrays({made.begin(), made.end()}, input_arrays);
  }
  ResultArray* next_array = made.begin();
  return assemble(result, next_array, input_arrays, found);
}

}  // namespace levada::python
