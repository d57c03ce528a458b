# A project of its own, which tests/python/test_package.py builds against an installation.
cmake_minimum_required(VERSION 3.25)
project(UsesLevada LANGUAGES CXX)

find_package(Levada 0.1 REQUIRED)
find_package(GTest REQUIRED)

add_executable(uses_levada uses_levada.cpp)
target_link_libraries(uses_levada PRIVATE Levada::levada GTest::gmock GTest::gtest_main)
target_compile_options(uses_levada PRIVATE -Wall -Wextra -Wpedantic -Werror)
