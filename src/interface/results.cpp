#include "interface/results.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "driver/signature.hpp"
#include "interface/elements.hpp"
#include "runtime/buffers.hpp"
#include "support/error.hpp"

namespace levada::interface {
namespace {

using Kind = ir::Form::Kind;
using InputArrays = std::span<const Array* const>;

Value literal_from(const std::string& text) {
  const auto literal = nlohmann::json::parse(text, nullptr, false);
  if (literal.is_null()) return {};
  if (literal.is_boolean()) return literal.get<bool>();
  if (literal.is_string()) return literal.get<std::string>();
  if (literal.is_number_float()) return literal.get<double>();
  if (literal.is_number_unsigned() && !std::in_range<std::int64_t>(literal.get<std::uint64_t>()))
    return literal.get<std::uint64_t>();
  if (literal.is_number()) return literal.get<std::int64_t>();
  // Python's writer has these beyond JSON.
  if (text == "NaN" || text == "Infinity" || text == "-Infinity") return std::stod(text);
  throw Refusal(fmt::format("it returns {:?}, which is no JSON literal", text.substr(0, 40)));
}

void require_plain(const ir::Form& form) {
  if (form.kind == Kind::Object) {
    throw Refusal(
        "it returns an object that only its own function can make; return arrays, numbers, strings "
        "and None, or tuples and lists of those");
  }
  if (form.kind == Kind::Literal) literal_from(form.literal);
  for (const ir::Form& item : form.items) require_plain(item);
}

/// Calls `visit` with each item of a form and its operands.
template <class Visit>
void for_each_item(const ir::Form& form, const levada_cell* cells, Visit visit) {
  if (form.kind == Kind::Choice) ++cells;
  for (const ir::Form& item : form.items) {
    visit(item, cells);
    cells += cells_of(item);
  }
}

void release_references(const ir::Form& form, const levada_cell* cells) {
  if (form.kind == Kind::Array || form.kind == Kind::Arrays)
    runtime::release(cells[0].reference.owner);
  if (form.kind == Kind::Arrays) runtime::release(cells[1].reference.owner);
  for_each_item(form, cells, release_references);
}

Array copy_of(const Array& view) {
  const auto [begin, end] = bounds_of(view);
  const auto bytes = std::make_shared<std::vector<char>>(reinterpret_cast<const char*>(begin),
                                                         reinterpret_cast<const char*>(end));
  const char* origin = bytes->data() + (reinterpret_cast<std::intptr_t>(view.address()) - begin);
  return {view.dtype(), origin, view.shape(), view.strides(), true, bytes};
}

/// `layout` has the extents and then the strides.
Array array_at(levada_reference place, const ir::Form& form, const long* layout,
               InputArrays inputs) {
  const auto view = [&](bool is_writable, std::shared_ptr<const void> owner) {
    const long* strides = layout + form.rank;
    return Array(from_ir(form.dtype), place.address, Array::Sizes(layout, strides),
                 Array::Sizes(strides, strides + form.rank), is_writable, std::move(owner));
  };
  if (runtime::is_input(place.owner)) {
    const Array& input = *inputs[runtime::input_number(place.owner)];
    return view(input.is_writable(), input.owner());
  }
  if (!runtime::is_buffer(place.owner)) return copy_of(view(false, nullptr));
  runtime::retain(place.owner);
  return view(true, {runtime::buffer_data(place.owner),
                     [buffer = place.owner](const void*) { runtime::release(buffer); }});
}

Value build(const ir::Form& form, const levada_cell* cells, InputArrays inputs) {
  if (form.kind == Kind::Scalar) return number_in(*cells, from_ir(form.dtype));
  if (form.kind == Kind::Literal) return literal_from(form.literal);
  if (form.kind == Kind::Array) {
    std::vector<long> layout;
    for (std::size_t cell = 1; cell < cells_of(form); ++cell) layout.push_back(cells[cell].integer);
    return array_at(cells->reference, form, layout.data(), inputs);
  }
  std::vector<Value> items;
  if (form.kind == Kind::Arrays) {
    const auto* places = static_cast<const levada_reference*>(cells[0].reference.address);
    const auto* layouts = static_cast<const long*>(cells[1].reference.address);
    for (long row = 0; row < cells[2].integer; ++row, layouts += 2 * form.rank)
      items.emplace_back(array_at(places[row], form, layouts, inputs));
  }
  long position = 0;
  for_each_item(form, cells, [&](const ir::Form& item, const levada_cell* operands) {
    if (form.kind != Kind::Choice || position++ == cells->integer)
      items.push_back(build(item, operands, inputs));
  });
  if (form.kind == Kind::Choice) return std::move(items.at(0));
  return items;
}

}  // namespace

void require_plain_results(const ir::Program& program) {
  driver::require_forms(program);
  for (const ir::Form& form : program.forms) require_plain(form);
}

std::size_t cells_of(const ir::Form& form) {
  if (form.kind == Kind::Scalar) return 1;
  if (form.kind == Kind::Array) return 1 + 2 * form.rank;
  if (form.kind == Kind::Arrays) return 3;
  std::size_t cells = form.kind == Kind::Choice ? 1 : 0;
  for (const ir::Form& item : form.items) cells += cells_of(item);
  return cells;
}

Value take_result(const ir::Form& form, const levada_cell* cells, InputArrays inputs) {
  const struct Operands {
    const ir::Form& form;
    const levada_cell* cells;
    ~Operands() { release_references(form, cells); }
  } operands{form, cells};
  return build(form, cells, inputs);
}

Raised raised_at(const codegen::FailureSite& site, const levada_cell* values) {
  // Only its own function knows the wording of an exception that it raises by name.
  const bool is_worded = !site.message.empty();
  std::string text = is_worded ? site.message : "raised by the program";
  for (std::size_t position = 0; position < site.values.size(); ++position) {
    const std::string number =
        in_words(number_in(values[position], from_ir(site.values[position])));
    if (!is_worded) {
      text += (position == 0 ? " with " : ", ") + number;
    } else if (const std::size_t gap = text.find("{}"); gap != std::string::npos) {
      text.replace(gap, 2, number);
    }
  }
  const std::string type = site.kind.substr(0, site.kind.find('#'));
  return {fmt::format("{}:{}: {}: {}", site.file, site.line, type, text), type, site.file,
          static_cast<int>(site.line)};
}

}  // namespace levada::interface
