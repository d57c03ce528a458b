if(LEVADA_BUILD_TESTS)
  find_package(GTest REQUIRED)
  enable_testing()
endif()

function(levada_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${LEVADA_WERROR}>:-Werror>)
  # When it optimizes fully, gcc 12 sees overlapping copies in `"literal" + std::string(...)`.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:-Wno-restrict>)
  endif()
endfunction()

# Lets `target`, and whatever links it, include "<name>/...".
function(levada_own_headers target name)
  set(headers ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${headers}/${name} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${headers}>)
endfunction()

# Makes src/<name> a library and tests/<name> its test program. A layer sees its own headers and
# those of the layers it uses, through a folder of links, so including any other does not compile.
# WITHOUT names subfolders that are built in another way. A SHARED layer hides those it uses.
function(levada_layer name)
  cmake_parse_arguments(layer "SHARED" "" "USES;LIBRARIES;WITHOUT" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  foreach(folder ${layer_WITHOUT})
    file(GLOB_RECURSE apart ${PROJECT_SOURCE_DIR}/src/${name}/${folder}/*.cpp)
    list(REMOVE_ITEM sources ${apart})
  endforeach()
  list(TRANSFORM layer_USES PREPEND levada_)

  if(layer_SHARED)
    add_library(levada_${name} SHARED ${sources})
    target_link_libraries(levada_${name} PRIVATE ${layer_USES} ${layer_LIBRARIES})
  else()
    add_library(levada_${name} STATIC ${sources})
    target_link_libraries(levada_${name} PUBLIC ${layer_USES} ${layer_LIBRARIES})
  endif()
  levada_own_headers(levada_${name} ${name})
  levada_warnings(levada_${name})

  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  if(LEVADA_BUILD_TESTS AND tests)
    add_executable(${name}_tests ${tests} ${PROJECT_SOURCE_DIR}/tests/isolation.cpp)
    target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(${name}_tests PRIVATE levada_${name} GTest::gmock GTest::gtest_main)
    target_compile_options(${name}_tests PRIVATE -O0)
    levada_warnings(${name}_tests)
    add_test(NAME ${name} COMMAND ${name}_tests)
  endif()
endfunction()

# Gives `target` a `header` that holds the text of the file `source` as `constant`.
function(levada_embed target source header constant)
  file(READ ${source} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  configure_file(cmake/embedded_text.hpp.in embedded/${header} @ONLY)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()
