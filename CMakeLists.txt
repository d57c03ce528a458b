cmake_minimum_required(VERSION 3.25)

file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(Levada VERSION ${version} LANGUAGES CXX)

option(LEVADA_BUILD_TESTS "Build the core's tests" OFF)
option(LEVADA_BUILD_PYTHON "Build the Python binding" ON)
option(LEVADA_WERROR "Treat warnings as errors" OFF)
option(LEVADA_SANITIZE "Stop at memory errors and undefined behavior" OFF)

if(LEVADA_SANITIZE)
  add_compile_options(-g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(isl REQUIRED IMPORTED_TARGET isl)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

include(cmake/Layers.cmake)

levada_layer(support LIBRARIES fmt::fmt PkgConfig::xxhash)
levada_layer(machine USES support)
levada_layer(runtime USES machine LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})
# Product kernels are fast only when optimized, and each instruction set has a file of its own.
set(kernels src/runtime/kernels)
set_source_files_properties(${kernels}/portable.cpp ${kernels}/avx2.cpp ${kernels}/avx512.cpp
                            PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set_property(SOURCE ${kernels}/avx2.cpp APPEND PROPERTY COMPILE_OPTIONS -mavx2 -mfma)
  set_property(SOURCE ${kernels}/avx512.cpp APPEND PROPERTY COMPILE_OPTIONS -mavx512f -mavx512dq)
endif()
levada_layer(symbolic USES support LIBRARIES PkgConfig::isl)
levada_layer(ir USES symbolic LIBRARIES nlohmann_json::nlohmann_json)
levada_layer(analysis USES ir)
levada_layer(array USES analysis)
levada_layer(library USES ir)
levada_layer(transform USES analysis library machine)
levada_layer(codegen USES analysis runtime)
levada_layer(targets USES codegen transform machine)
levada_layer(driver USES targets)
target_compile_definitions(levada_driver PRIVATE LEVADA_VERSION="${PROJECT_VERSION}")

# Every generated C file starts with the text of the runtime's contract.
file(READ src/runtime/abi.h abi_text)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/runtime/abi.h)
configure_file(src/codegen/abi_text.hpp.in embedded/abi_text.hpp @ONLY)
target_include_directories(levada_codegen PRIVATE ${PROJECT_BINARY_DIR}/embedded)

if(LEVADA_BUILD_PYTHON)
  add_subdirectory(src/python)
endif()
