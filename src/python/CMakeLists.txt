find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# NOMINSIZE, because every call of a compiled function goes through this module.
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
levada_own_headers(_core python)
target_link_libraries(_core PRIVATE levada_measure levada_sparse levada_array Python::NumPy)
levada_warnings(_core)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION levada COMPONENT python)
endif()
