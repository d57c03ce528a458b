add_library(front_end INTERFACE)
set(headers ${PROJECT_BINARY_DIR}/layers/llvm)
file(MAKE_DIRECTORY ${headers})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${headers}/llvm SYMBOLIC)
target_include_directories(front_end INTERFACE ${headers})

# Every run of the compiler pays for the drivers' start, so they load nothing but the C library.
file(GLOB sources CONFIGURE_DEPENDS driver/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(driver_parts OBJECT ${sources})
target_link_libraries(driver_parts PUBLIC front_end)
levada_warnings(driver_parts)
function(levada_compiler_driver target name clang)
  add_executable(${target} driver/main.cpp)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_compile_definitions(${target} PRIVATE LEVADA_NAME="${name}" LEVADA_CLANG="${clang}")
  target_link_libraries(${target} PRIVATE driver_parts)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
  levada_warnings(${target})
endfunction()
levada_compiler_driver(levada_cc levada-cc ${LEVADA_CLANG})
levada_compiler_driver(levada_cxx levada-c++ ${LEVADA_CLANGXX})

file(GLOB sources CONFIGURE_DEPENDS backend/*.cpp)
add_executable(levada_backend ${sources})
set_target_properties(levada_backend PROPERTIES OUTPUT_NAME backend
                      RUNTIME_OUTPUT_DIRECTORY ${native_folder})
target_link_libraries(levada_backend PRIVATE front_end levada_driver)
target_compile_options(levada_backend PRIVATE -O1)
levada_warnings(levada_backend)

# clang supplies LLVM, and with it an isl that is not ours. So the plugin links neither, and takes
# the layers' archives without the libraries that come with them.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS plugin/*.cpp bridge/*.cpp)
add_library(levada_plugin MODULE ${sources})
set_target_properties(levada_plugin PROPERTIES PREFIX "" OUTPUT_NAME plugin
                      LIBRARY_OUTPUT_DIRECTORY ${native_folder} VISIBILITY_INLINES_HIDDEN ON)
foreach(layer lift analysis ir symbolic support)
  add_dependencies(levada_plugin levada_${layer})
  target_include_directories(levada_plugin PRIVATE ${PROJECT_BINARY_DIR}/layers/${layer})
  target_link_libraries(levada_plugin PRIVATE $<TARGET_FILE:levada_${layer}>)
endforeach()
target_link_libraries(levada_plugin PRIVATE front_end fmt::fmt nlohmann_json::nlohmann_json
                      PkgConfig::xxhash)
target_include_directories(levada_plugin PRIVATE ${PROJECT_BINARY_DIR}/layers/runtime)
target_include_directories(levada_plugin SYSTEM PRIVATE ${llvm_headers})
target_link_options(levada_plugin PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
# LLVM's headers are slow to optimize, and little time is spent here.
target_compile_options(levada_plugin PRIVATE -O1)
levada_warnings(levada_plugin)

add_dependencies(native levada_cc levada_cxx levada_backend levada_plugin)
install(TARGETS levada_cc levada_cxx DESTINATION ${bin_destination} COMPONENT drivers)
install(TARGETS levada_backend levada_plugin DESTINATION ${native_destination} COMPONENT drivers)
install(FILES ${native_folder}/liblevada-rt.a ${native_folder}/liblevada-rt-static.a
        DESTINATION ${native_destination} COMPONENT drivers)
