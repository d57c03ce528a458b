# The libraries that every build needs. One message names all that are missing.

find_package(Threads REQUIRED)
find_package(fmt 9 QUIET)
find_package(nlohmann_json QUIET)
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(isl QUIET IMPORTED_TARGET isl)
  # Debian's isl asks the linker for it, and does not bring it.
  pkg_check_modules(gmp QUIET gmp)
  pkg_check_modules(sqlite QUIET IMPORTED_TARGET sqlite3>=3.33)
  pkg_check_modules(xxhash QUIET IMPORTED_TARGET libxxhash)
endif()

set(names PKG_CONFIG fmt nlohmann_json gmp isl sqlite xxhash)
set(packages pkg-config libfmt-dev nlohmann-json3-dev libgmp-dev libisl-dev libsqlite3-dev
             libxxhash-dev)
set(missing "")
foreach(name package IN ZIP_LISTS names packages)
  if(NOT ${name}_FOUND)
    string(APPEND missing " ${package}")
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR "Levada needs system packages that are missing or too old. On Debian and Ubuntu:\n"
                      "  sudo apt-get install${missing}\n")
endif()
