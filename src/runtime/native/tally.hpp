#pragma once

#include "runtime/native/nest.h"

// With _LEVADA_COUNT_NESTS set, a program says at its end what became of each nest's calls.
namespace levada::runtime::native {

/// `outcome` is LEVADA_RAN or one of its siblings.
void count(const levada_nest& nest, int outcome);
void print_tallies();

}  // namespace levada::runtime::native
