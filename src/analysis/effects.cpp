#include "analysis/effects.hpp"

#include <algorithm>

#include "analysis/aliasing.hpp"
#include "ir/walk.hpp"

namespace levada::analysis {

using namespace ir;

void for_each_access(const Node& node, const std::function<void(const Access&)>& visit) {
  for_each_operand(node, [&](const Value& root) {
    if (!root->reads_memory) return;
    for_each_value(root, [&](const Value& value) {
      if (const auto* read = value.as<Load>()) {
        visit({read->source.container, &read->source.subscripts});
      }
    });
  });
  if (const auto* store = node.as<Store>()) {
    visit({store->target.container, &store->target.subscripts, true, store->combine});
  } else if (const auto* point = node.as<Point>()) {
    visit({point->reference.container, &point->reference.subscripts, true});
  } else if (const auto* open = node.as<Open>()) {
    visit({open->reference.container, &open->reference.subscripts});
  } else if (const auto* product = node.as<Product>()) {
    visit({product->left.origin.container});
    visit({product->right.origin.container});
    if (product->accumulates) visit({product->result.origin.container});
    visit({product->result.origin.container, nullptr, true});
  } else if (const auto* sparse = node.as<SparseProduct>()) {
    for (const View* view : {&sparse->starts, &sparse->columns, &sparse->blocks, &sparse->right})
      visit({view->origin.container});
    visit({sparse->result.origin.container, nullptr, true});
  } else if (const auto* call = node.as<Call>()) {
    for_each_address_taken(node, [&](Container argument) {
      for (Container reached : {argument, kListedArrays}) {
        visit({reached});
        visit({reached, nullptr, true});
      }
    });
    for (Container result : call->results) visit({result, nullptr, true});
  } else if (const auto* routine = node.as<Routine>()) {
    for_each_address_taken(node, [&](Container argument) { visit({argument}); });
    for (const std::uint32_t place : routine->written) {
      visit({std::get<Memlet>(routine->arguments[place]).container, nullptr, true});
    }
    if (routine->result) visit({*routine->result, nullptr, true});
  } else if (const auto* choice = node.as<Choose>()) {
    visit({choice->verdict, nullptr, true});
  }
}

void for_each_address_taken(const Node& node, const std::function<void(Container)>& visit) {
  const auto references = [&](const std::vector<Operand>& operands) {
    for (const Operand& operand : operands) {
      if (const auto* memlet = std::get_if<Memlet>(&operand)) visit(memlet->container);
    }
  };
  if (const auto* alias = node.as<Alias>()) {
    visit(alias->source.container);
  } else if (const auto* point = node.as<Point>()) {
    visit(point->target.container);
  } else if (const auto* product = node.as<Product>()) {
    for (const View* view : {&product->result, &product->left, &product->right}) {
      visit(view->origin.container);
    }
  } else if (const auto* sparse = node.as<SparseProduct>()) {
    for (const View* view :
         {&sparse->result, &sparse->starts, &sparse->columns, &sparse->blocks, &sparse->right})
      visit(view->origin.container);
  } else if (const auto* call = node.as<Call>()) {
    references(call->arguments);
  } else if (const auto* routine = node.as<Routine>()) {
    references(routine->arguments);
  } else if (const auto* transfer = node.as<Transfer>()) {
    visit(transfer->container);
  } else if (const auto* choice = node.as<Choose>()) {
    std::ranges::for_each(choice->read, visit);
    std::ranges::for_each(choice->written, visit);
  } else if (const auto* exit = node.as<Return>()) {
    references(exit->operands);
  }
}

Effects effects_of(const NodePtr& root) {
  Effects effects;
  std::set<NodeId> inside;  // parents come first, so a jump's target is here if it is inside
  for_each_node(root, [&](const NodePtr& node) {
    for_each_access(*node, [&](const Access& access) {
      (access.writes ? effects.writes : effects.reads).insert(access.container);
      if (access.combine) effects.reads.insert(access.container);
    });
    for_each_address_taken(*node, [&](Container taken) { effects.addressed.insert(taken); });
    if (const auto definition = definition_in(*node)) effects.defined.insert(definition->container);

    if (is_loop(*node) || node->as<Sequence>()) inside.insert(node->id);
    effects.has_loop |= is_loop(*node);
    effects.may_fail |=
        node->as<Check>() || node->as<Raise>() || node->as<Call>() || node->as<SparseProduct>();
    const bool is_observable = node->as<Routine>() && node->as<Routine>()->is_observable;
    const auto* leave = node->as<Break>();
    const auto* skip = node->as<Continue>();
    effects.may_jump_out |= is_observable || node->as<Return>() ||
                            (leave && !inside.contains(leave->target)) ||
                            (skip && !inside.contains(skip->target));
  });
  return effects;
}

std::set<Symbol> symbols_used_in(const NodePtr& root) {
  std::set<Symbol> used;
  for_each_node(root, [&](const NodePtr& node) {
    for_each_symbol(*node, [&](Symbol symbol) { used.insert(symbol); });
  });
  return used;
}

std::set<Symbol> symbols_defined_in(const NodePtr& root) {
  std::set<Symbol> defined;
  for_each_node(root, [&](const NodePtr& node) {
    if (const auto* let = node->as<Let>()) defined.insert(let->symbol);
    if (const auto* loop = node->as_loop()) defined.insert(loop->index);
  });
  return defined;
}

std::set<Symbol> lets_in(const NodePtr& root) {
  std::set<Symbol> defined;
  for_each_node(root, [&](const NodePtr& node) {
    if (const auto* let = node->as<Let>()) defined.insert(let->symbol);
  });
  return defined;
}

std::vector<Container> written_parameters(const Program& program) {
  const Function& entry = program.functions.front();
  const Aliasing aliasing(entry);
  std::set<Container> written;
  for (Container container : effects_of(entry.body).writes) {
    std::ranges::copy_if(aliasing.origins(container), std::inserter(written, written.end()),
                         [&](Container origin) { return aliasing.is_parameter(origin); });
  }
  return {written.begin(), written.end()};
}

}  // namespace levada::analysis
