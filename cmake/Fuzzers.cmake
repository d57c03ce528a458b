# The targets of `make fuzz`. Each is built from the few layers and files that its reader needs.

function(levada_fuzzer name)
  cmake_parse_arguments(fuzzer "" "LAYER" "SOURCES" ${ARGN})
  add_executable(${name}_fuzzer tests/fuzz/${name}_fuzzer.cpp ${fuzzer_SOURCES})
  target_include_directories(${name}_fuzzer PRIVATE src)
  target_link_libraries(${name}_fuzzer PRIVATE levada_${fuzzer_LAYER})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  levada_warnings(${name}_fuzzer)
endfunction()

if(LEVADA_FUZZ)
  add_library(json_mutator OBJECT tests/fuzz/json_mutator.cpp)
  target_link_libraries(json_mutator PRIVATE nlohmann_json::nlohmann_json)
  # It is not under test. Another namespace keeps it from the readers' slow copy of the templates.
  target_compile_options(json_mutator PRIVATE -fno-sanitize=all)
  target_compile_definitions(json_mutator PRIVATE NLOHMANN_JSON_NAMESPACE_NO_VERSION=1)
  set(mutator $<TARGET_OBJECTS:json_mutator>)

  levada_fuzzer(program LAYER analysis SOURCES src/driver/signature.cpp ${mutator})
  levada_fuzzer(index LAYER ir SOURCES src/measure/capture/index.cpp ${mutator})
  levada_fuzzer(npy LAYER ir SOURCES src/measure/capture/npy.cpp)
  levada_fuzzer(recipe LAYER support SOURCES src/transform/recipes/recipe.cpp ${mutator})
elseif(LEVADA_BUILD_TESTS)
  # For the linter, which needs to know how each file is compiled.
  file(GLOB fuzzers CONFIGURE_DEPENDS tests/fuzz/*.cpp)
  add_library(fuzzers OBJECT EXCLUDE_FROM_ALL ${fuzzers})
  target_link_libraries(fuzzers PRIVATE levada_measure)
endif()
