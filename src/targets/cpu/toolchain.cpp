#include "targets/cpu/toolchain.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "machine/cpu.hpp"
#include "machine/foreign.hpp"

namespace levada::cpu {
namespace {

/// glibc's vector math library, or null. It stays loaded, since the generated code needs it next.
void* libmvec() {
  static void* const library = dlopen("libmvec.so.1", RTLD_LAZY | RTLD_LOCAL);
  return library;
}

/// Those that clang 19 calls under `-fveclib=libmvec`, and that every glibc with libmvec has.
bool clang_has_vector_version(std::string_view symbol) {
  constexpr std::array<std::string_view, 10> kSymbols{"sin",  "sinf", "cos",  "cosf", "exp",
                                                      "expf", "log",  "logf", "pow",  "powf"};
  return std::ranges::count(kSymbols, symbol) > 0;
}

}  // namespace

// glibc adds a function for all of x86's vector widths at once, so the narrowest stands for all.
bool has_vector_version(const std::string& symbol, int arity, ir::DType dtype) {
  if (const auto& foreign = machine::foreign())
    return foreign->has_vector_math && clang_has_vector_version(symbol);
  const std::string mangled =
      fmt::format("_ZGVbN{}{}_{}", 16 / ir::size_in_bytes(dtype), std::string(arity, 'v'), symbol);
  return libmvec() != nullptr && dlsym(libmvec(), mangled.c_str()) != nullptr;
}

bool has_vector_math() { return has_vector_version("exp", 1, ir::DType::Float64); }

std::vector<std::string> compiler_flags(bool is_clang) {
  std::vector<std::string> flags = {
      "-std=gnu11", "-O2", "-march=native", "-fopenmp-simd", "-fPIC", "-shared", "-nostdlib",
      "-pipe", "-w", "-fno-stack-protector",
      // The arithmetic of the IR: rounded as written, without side effects, and wrapping.
      "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fwrapv",
      // An `Alias` may change the type of memory.
      "-fno-strict-aliasing"};
  if (const auto& foreign = machine::foreign()) {
    // A loop nest of C is replayed with the vectors and the math of its own build.
    flags.push_back(fmt::format("-mprefer-vector-width={}", 8 * foreign->vector_bytes));
    if (foreign->vector_bytes == 16 && !foreign->has_fma) flags.emplace_back("-march=x86-64");
    if (is_clang)
      flags.emplace_back(foreign->has_vector_math ? "-fveclib=libmvec" : "-fno-builtin");
  } else if (machine::vector_bytes() == 64) {
    flags.emplace_back("-mprefer-vector-width=512");
  }
  if (!is_clang) {
    // It would move a math call into one arm of a select, where it cannot be vectorized.
    flags.emplace_back("-fno-tree-sink");
    // It would turn two selects on one condition into branches that it cannot undo.
    flags.emplace_back("-fno-thread-jumps");
    // It would move a comparison into the arms of a select, and a choice of masks is not
    // vectorized.
    flags.emplace_back("-fno-tree-pre");
    // gcc 12 may turn one of a loop's stores into a `memset` that runs after a load of its element.
    flags.emplace_back("-fno-tree-loop-distribute-patterns");
    // It would count on reaching an aligned address, which a tensor mapped from a file may not.
    flags.emplace_back("--param=vect-max-peeling-for-alignment=0");
    // A recurrence then passes its value in a register, and does not wait for memory.
    flags.emplace_back("-fpredictive-commoning");
  }
  return flags;
}

std::vector<std::string> link_libraries() {
  if (libmvec() == nullptr) return {"-lm"};
  return {"-lmvec", "-lm"};
}

}  // namespace levada::cpu
