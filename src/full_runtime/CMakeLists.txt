# What programs that are instrumented or offloaded load at run time. Its threads are those of the
# lean runtime, which respect the program's own OpenMP regions and floating-point modes.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(levada_full SHARED ${sources} ../runtime/native/team.cpp ../runtime/native/pool.cpp)
# The name is that in runtime/native/full.h.
set_target_properties(levada_full PROPERTIES OUTPUT_NAME levada-full SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY ${native_folder})
levada_own_headers(levada_full full_runtime)
target_link_libraries(levada_full PRIVATE levada_driver)
target_link_options(levada_full PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed
                    LINKER:--no-undefined LINKER:-z,nodelete)
target_compile_definitions(levada_full PRIVATE LEVADA_WATCHES_TEAM)
target_compile_options(levada_full PRIVATE -O1)
levada_warnings(levada_full)

add_dependencies(native levada_full)
install(TARGETS levada_full LIBRARY DESTINATION ${native_destination} COMPONENT drivers)
