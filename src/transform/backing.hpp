#pragma once

#include <map>

#include "ir/program.hpp"
#include "symbolic/facts.hpp"

namespace levada::transform {

/// The layouts of the containers that surely have memory behind them. A run-time array may be null
/// on the paths that do not use it.
std::map<ir::Container, ir::Layout> backed_layouts(const ir::Function& function);

/// Of those, the ones whose reach lets any element be read where the program would not read it.
std::map<ir::Container, ir::Layout> readable_layouts(const ir::Function& function);

/// Whether `facts` prove that `element` lies within its container.
bool is_inside(const ir::Memlet& element, const std::map<ir::Container, ir::Layout>& layouts,
               const sym::Facts& facts);

}  // namespace levada::transform
