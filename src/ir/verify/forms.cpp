#include "ir/verify/forms.hpp"

#include "ir/verify/fault.hpp"
#include "support/overloaded.hpp"

namespace levada::ir::verification {
namespace {

void append_operand_types(const Form& form, std::vector<OperandType>& types) {
  constexpr OperandType kInteger{DType::Int64, false};
  expect(!form.is_numeric() || form.dtype != DType::Reference, "a result cannot hold references");
  expect(form.kind != Form::Kind::Scalar || form.rank == 0, "a scalar result must have rank 0");
  expect(form.kind != Form::Kind::Choice || !form.items.empty(), "a choice needs an item to pick");
  if (form.kind == Form::Kind::Scalar) types.emplace_back(form.dtype, false);
  if (form.kind == Form::Kind::Array) {
    types.emplace_back(form.dtype, true);
    types.insert(types.end(), 2 * form.rank, kInteger);
  }
  if (form.kind == Form::Kind::Arrays)
    types.insert(types.end(), {{DType::Reference, true}, {DType::Int64, true}, kInteger});
  if (form.kind == Form::Kind::Choice) types.push_back(kInteger);
  for (const Form& item : form.items) append_operand_types(item, types);
}

}  // namespace

std::vector<OperandType> operand_types(const Form& form) {
  std::vector<OperandType> types;
  append_operand_types(form, types);
  return types;
}

void check_against_form(const Return& exit, const std::vector<std::vector<OperandType>>& forms) {
  expect(exit.form < forms.size(), "the program has no form {}", exit.form);
  const std::vector<OperandType>& wanted = forms[exit.form];
  expect(wanted.size() == exit.operands.size(), "form {} takes {} operands, not {}", exit.form,
         wanted.size(), exit.operands.size());
  for (std::size_t place = 0; place < wanted.size(); ++place) {
    const OperandType given = match(
        exit.operands[place],
        [](const Value& value) {
          return OperandType{value.dtype(), false};
        },
        [](const Memlet& memlet) {
          return OperandType{memlet.container.dtype, true};
        });
    expect(given == wanted[place], "form {} takes {} of {} as operand {}", exit.form,
           wanted[place].second ? "an element's address" : "a value", name(wanted[place].first),
           place);
  }
}

}  // namespace levada::ir::verification
