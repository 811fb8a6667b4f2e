# How every library, program and unit test is built.

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Werror
                    -ffunction-sections -fdata-sections -fstack-protector-strong)
add_link_options(-fuse-ld=lld LINKER:--as-needed,--gc-sections,-z,relro,-z,now
                 $<$<CONFIG:Release>:LINKER:--icf=safe>)
# A checkout changes the headers' times, which must not invalidate what ccache has kept.
add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
include_directories(${PROJECT_SOURCE_DIR}/src)

if(GPUWARD_TESTS)
  enable_testing()
  add_custom_target(unit_tests)
endif()

# gpuward_precompile(TARGET [header...]) precompiles the standard library, and the project's headers
# that most of the target's files include.
# Parsing headers is half of the build's time, but a few files do not repay this.
function(gpuward_precompile name)
  get_target_property(sources ${name} SOURCES)
  list(LENGTH sources count)
  if(count LESS 3)
    return()
  endif()
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
  target_precompile_headers(${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled/standard.h ${ARGN})
endfunction()

# gpuward_optimize_parser(file...) optimizes the files that instantiate CLI11 for speed, in a debug
# build too. Declaring the options takes half the time of a command, and the tests run thousands.
function(gpuward_optimize_parser)
  set_source_files_properties(${ARGN} PROPERTIES
    COMPILE_OPTIONS $<IF:$<CONFIG:Debug>,-O1,-O2> SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# Sets `sources` to the files in `paths` and the *.cc files below the folders in `paths`. It leaves
# out each file whose path starts with one of `exceptions`.
function(gpuward_find_sources paths exceptions)
  set(found "")
  foreach(path IN LISTS paths)
    if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${path})
      file(GLOB_RECURSE path CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${path}/*.cc)
    endif()
    list(APPEND found ${path})
  endforeach()
  foreach(exception IN LISTS exceptions)
    list(FILTER found EXCLUDE REGEX "^${exception}")
  endforeach()
  set(sources ${found} PARENT_SCOPE)
endfunction()

# gpuward_library(NAME SOURCES path... [EXCEPT path...] [PRECOMPILE header...] [USES target...]).
# A path is a file or a folder. Any main.cc is left for a program, and the *_test.cc files become
# the unit test NAME_test.
function(gpuward_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;EXCEPT;PRECOMPILE;USES")
  set(exceptions ${arg_EXCEPT} "(.*/)?main.cc")
  gpuward_find_sources("${arg_SOURCES}" "${exceptions}")
  set(tests ${sources})
  list(FILTER tests INCLUDE REGEX "_test.cc$")
  list(FILTER sources EXCLUDE REGEX "_test.cc$")
  add_library(${name} STATIC ${sources})
  if(tests)
    gpuward_test(${name} ${tests})
  endif()
  target_link_libraries(${name} PUBLIC ${arg_USES})
  gpuward_precompile(${name} ${arg_PRECOMPILE})
endfunction()

# gpuward_program(NAME SOURCES file... [PRECOMPILE header...] USES target...). Programs find each
# other side by side.
function(gpuward_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PRECOMPILE;USES")
  add_executable(${name} ${arg_SOURCES})
  gpuward_precompile(${name} ${arg_PRECOMPILE})
  target_link_libraries(${name} PRIVATE ${arg_USES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                           INSTALL_RPATH "${GPUWARD_RPATH}")
  install(TARGETS ${name} DESTINATION bin)
endfunction()

# The sanitizers need the C++ runtime, and a loader.
string(COMPARE EQUAL "${CMAKE_BUILD_TYPE}" Release GPUWARD_LEAN)

# gpuward_plain_library(NAME EXPORTS map SOURCES file... [USES target...]): a shared library for
# other people's processes, which does not link if it needs more than libc.
function(gpuward_plain_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXPORTS" "SOURCES;USES")
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${arg_EXPORTS})
  add_library(${name} SHARED ${arg_SOURCES})
  target_compile_options(${name} PRIVATE -fno-exceptions)
  target_link_libraries(${name} PRIVATE ${arg_USES})
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports})
  if(GPUWARD_LEAN)
    target_link_options(${name} PRIVATE -nostdlib++ LINKER:-z,defs)
  endif()
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

# gpuward_test(LIBRARY file...) builds LIBRARY_test from the unit tests beside the library's source.
function(gpuward_test library)
  if(NOT GPUWARD_TESTS)
    return()
  endif()
  add_executable(${library}_test EXCLUDE_FROM_ALL ${ARGN})
  add_dependencies(unit_tests ${library}_test)
  target_precompile_headers(${library}_test REUSE_FROM test_support)
  target_link_libraries(${library}_test PRIVATE ${library} test_support)
  add_test(NAME unit.${library} COMMAND ${library}_test --gtest_brief=1)
  set_tests_properties(unit.${library} PROPERTIES TIMEOUT 300 ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()
