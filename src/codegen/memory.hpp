#pragma once

#include <string>

#include "codegen/c_types.hpp"
#include "codegen/printer.hpp"

namespace levada::codegen {

/// C expressions for the two fields of a `levada_reference`.
struct Reference {
  std::string owner;
  std::string address;
};

/// The places of an element's parts.
Scalar element(Printer& printer, const ir::Memlet& memlet);
/// A pointer to an element, which need not exist.
std::string address_of(Printer& printer, const ir::Memlet& memlet);
Reference reference_to(Printer& printer, const ir::Memlet& memlet);
/// The places of the fields of a `Reference` element.
Reference reference_in(Printer& printer, const ir::Memlet& memlet);
/// The distance in elements that `subscripts` stand for in a container.
std::string print_offset(Printer& printer, ir::Container container,
                         const std::vector<ir::Expr>& subscripts);

void assign(Printer& printer, const Scalar& place, const Scalar& value);
void store(Printer& printer, const ir::Memlet& target, const Scalar& value);
/// Stores `combiner(target, value)`.
void update(Printer& printer, const ir::Memlet& target, ir::Op combiner, const Scalar& value);
/// Moves a reference that has been retained already into a `Reference` element.
void store_reference(Printer& printer, const ir::Memlet& target, const Reference& retained);

/// Defines a `Register`, which hides any outer definition of `container`.
void define_register(Printer& printer, ir::Container container, const Scalar& initial);
/// The type of the variable that points at the start of a container.
std::string data_pointer_type(const Printer& printer, ir::Container container);

void print(Printer& printer, const ir::Store& sink);
void print(Printer& printer, const ir::Allocate& sink);
void print(Printer& printer, const ir::Alias& sink);
void print(Printer& printer, const ir::Point& sink);
void print(Printer& printer, const ir::Open& sink);
void print(Printer& printer, const ir::Release& sink);

/// The heap arrays that a loop makes again and again, and that never outlive their scope.
std::set<ir::Container> often_small_arrays(const ir::Function& function);

}  // namespace levada::codegen
