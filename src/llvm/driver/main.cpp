// levada-cc and levada-c++.

#include "llvm/driver/driver.hpp"

int main(int argc, char** argv) {
  return levada::cc::drive(LEVADA_NAME, LEVADA_CLANG, {argv + 1, argv + argc});
}
