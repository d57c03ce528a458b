# `Levada::levada`, and its installation for `find_package(Levada)`. It is one shared library that
# shows only what include/ declares, so its users need none of the libraries that it is built on.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(exports ${PROJECT_SOURCE_DIR}/src/interface/exports.map)
set_target_properties(levada_interface PROPERTIES
  OUTPUT_NAME levada EXPORT_NAME levada VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  CXX_VISIBILITY_PRESET default LINK_DEPENDS ${exports})
# Its threads and the buffers that it has handed out may outlast a `dlclose`.
target_link_options(levada_interface PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
target_include_directories(levada_interface PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(levada_interface PUBLIC cxx_std_20)
add_library(Levada::levada ALIAS levada_interface)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Levada)
write_basic_package_version_file(LevadaConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS levada_interface EXPORT Levada LIBRARY COMPONENT library
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE COMPONENT library)
install(EXPORT Levada FILE LevadaConfig.cmake NAMESPACE Levada:: DESTINATION ${package_folder}
        COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/LevadaConfigVersion.cmake DESTINATION ${package_folder}
        COMPONENT library)
install(FILES LICENSE TYPE DOC COMPONENT library)
install(DIRECTORY licenses TYPE DOC COMPONENT library)

if(LEVADA_BUILD_TESTS)
  # For the linter. A test builds these against an installation.
  file(GLOB users CONFIGURE_DEPENDS tests/package/*.cpp)
  add_library(package_users OBJECT EXCLUDE_FROM_ALL ${users})
  target_link_libraries(package_users PRIVATE Levada::levada)
endif()
