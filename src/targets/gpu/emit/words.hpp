#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "codegen/c_types.hpp"
#include "codegen/printer.hpp"

// How values travel between threads, and between the host and a kernel: each part as a `long`.
namespace levada::gpu {

int word_count(ir::DType dtype);
std::vector<std::string> to_words(codegen::Printer& printer, const codegen::Scalar& value);
/// `word` gives the expression for each part's word.
codegen::Scalar from_words(codegen::Printer& printer, ir::DType dtype,
                           const std::function<std::string(int)>& word);

/// Leaves in the variable `place`, in each of `threads` threads, the combination of all of theirs.
/// `rank` is the thread's number among them. It uses the kernel's `exchange`.
void combine_across(codegen::Printer& printer, const codegen::Scalar& place, ir::Op combiner,
                    std::string_view threads, std::string_view rank);

/// Combines `value` into an element that other threads may be updating too.
void update_atomically(codegen::Printer& printer, const ir::Memlet& target, ir::Op combiner,
                       const codegen::Scalar& value);

}  // namespace levada::gpu
