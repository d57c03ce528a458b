#include "codegen/printer.hpp"

#include "support/error.hpp"

namespace levada::codegen {
namespace {

template <class Table>
const typename Table::mapped_type* innermost(const std::deque<Scope>& scopes, Table Scope::*table,
                                             const typename Table::key_type& key) {
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    const Table& entries = (*scope).*table;
    if (const auto found = entries.find(key); found != entries.end()) return &found->second;
  }
  return nullptr;
}

}  // namespace

void Printer::block(std::string_view header, const std::function<void()>& contents) {
  out.open(header);
  scopes.emplace_back();
  contents();
  scopes.pop_back();
  out.close();
}

const Parts* Printer::find(ir::Symbol symbol) const {
  return innermost(scopes, &Scope::symbols, symbol);
}

const Variable* Printer::find(ir::Expr expr) const {
  return innermost(scopes, &Scope::expressions, expr);
}

const Parts& Printer::parts(ir::Symbol symbol) const {
  if (const Parts* found = find(symbol)) return *found;
  throw InternalError(fmt::format("symbol {} is not in scope", static_cast<std::uint32_t>(symbol)));
}

const Storage& Printer::storage(ir::Container container) const {
  if (const Storage* found = innermost(scopes, &Scope::containers, container)) return *found;
  throw InternalError(fmt::format("container {} is not in scope", container.id));
}

}  // namespace levada::codegen
