# The target `native`: the lean runtime, and with LLVM 19 the C and C++ front end. The build tree has
# the layout of an installation: the drivers in bin/ find the rest in lib/levada/.

# A project that has Levada as a subdirectory links only `Levada::levada`.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT LEVADA_BUILD_DRIVERS)
  return()
endif()

add_custom_target(native)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" OR LEVADA_SANITIZE OR LEVADA_FUZZ)
  return()
endif()

set(native_folder ${PROJECT_BINARY_DIR}/lib/levada)
file(MAKE_DIRECTORY ${native_folder})
if(SKBUILD)
  set(bin_destination ${SKBUILD_SCRIPTS_DIR})
  set(native_destination ${SKBUILD_DATA_DIR}/lib/levada)
else()
  set(bin_destination bin)
  set(native_destination lib/levada)
endif()

function(levada_lean_objects target)
  add_library(${target} OBJECT ${ARGN})
  target_include_directories(${target} PRIVATE src)
  target_compile_options(${target} PRIVATE -O2 -g0 -fno-exceptions -fno-rtti -fno-lto
                         -ffunction-sections -fdata-sections)
  if(LEVADA_COVERAGE)
    # They go into users' programs, which do not link gcov's library.
    target_compile_options(${target} PRIVATE -fno-profile-arcs -fno-test-coverage)
  endif()
  levada_warnings(${target})
endfunction()

file(GLOB lean_sources CONFIGURE_DEPENDS src/runtime/native/*.cpp)
levada_lean_objects(lean_runtime ${lean_sources})
set(lean_sources blocks buffers host memory_limit pairwise_sum stack threads)
list(TRANSFORM lean_sources REPLACE ".+" "src/runtime/\\0.cpp")
levada_lean_objects(lean_shared ${lean_sources} src/machine/cpu.cpp)
# They are most of its size, and a loop nest has its own products.
file(GLOB lean_sources CONFIGURE_DEPENDS src/runtime/kernels/*.cpp)
levada_lean_objects(lean_products ${lean_sources} src/runtime/product.cpp)
# The linter sees these files in their layers already.
set_target_properties(lean_shared lean_products PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# An archive of one object, which has only what the given functions need and shows only those.
function(levada_lean_archive name)
  cmake_parse_arguments(archive "PRODUCTS" "" "" ${ARGN})
  set(parts lean_runtime lean_shared)
  if(archive_PRODUCTS)
    list(APPEND parts lean_products)
  endif()
  list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  set(shown __toascii_l ${archive_UNPARSED_ARGUMENTS})
  list(TRANSFORM shown PREPEND --undefined= OUTPUT_VARIABLE roots)
  list(TRANSFORM shown PREPEND --keep-global-symbol= OUTPUT_VARIABLE globals)
  set(archive ${native_folder}/lib${name}.a)
  add_custom_command(
    OUTPUT ${archive}
    COMMAND ${CMAKE_LINKER} --relocatable --force-group-allocation --gc-sections ${roots}
            --wrap=pthread_key_create ${objects} -o ${name}.o
    COMMAND ${CMAKE_OBJCOPY} ${globals} --strip-unneeded --remove-section=.comment ${name}.o
    COMMAND ${CMAKE_COMMAND} -E rm -f ${archive}
    COMMAND ${CMAKE_AR} rcsD ${archive} ${name}.o
    DEPENDS ${parts} ${objects}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${archive})
  add_dependencies(native ${name})
endfunction()

set(guard_entries levada_native_run levada_native_peek)
levada_lean_archive(levada-rt ${guard_entries} levada_native_prepare levada_native_launch)
# A static program loads no library, and the linker warns of any code that would.
levada_lean_archive(levada-rt-static ${guard_entries})
levada_lean_archive(levada-standalone PRODUCTS levada_standalone_run levada_standalone_release
                    levada_standalone_sum_float32 levada_standalone_sum_float64)
if(SKBUILD)
  install(FILES ${native_folder}/liblevada-standalone.a DESTINATION levada COMPONENT python)
endif()

if(NOT LEVADA_BUILD_DRIVERS)
  return()
endif()
find_program(LEVADA_CLANG clang-19)
find_program(LEVADA_CLANGXX clang++-19)
find_program(LEVADA_LLVM_CONFIG llvm-config-19)
if(LEVADA_LLVM_CONFIG)
  execute_process(COMMAND ${LEVADA_LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_headers
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(LEVADA_CLANG AND LEVADA_CLANGXX AND EXISTS ${llvm_headers}/llvm/Passes/PassPlugin.h)
  add_subdirectory(src/llvm)
  add_subdirectory(src/full_runtime)
else()
  message(STATUS "levada-cc and levada-c++ are not built: they need clang-19 and llvm-19-dev")
endif()
