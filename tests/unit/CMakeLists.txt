# What the unit tests share. Each unit test is next to the source that it tests.
add_library(test_support STATIC EXCLUDE_FROM_ALL stated.cc)
target_include_directories(test_support PUBLIC .)
set_source_files_properties(stated.cc PROPERTIES
  COMPILE_DEFINITIONS GPUWARD_LIMITS="${PROJECT_SOURCE_DIR}/docs/limits.md")
target_link_libraries(test_support PUBLIC GTest::gmock_main ${RAPIDCHECK})
target_precompile_headers(test_support PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled/testing.h)
# Optimising GoogleTest's templates would double the build time and test nothing more.
target_compile_options(test_support PUBLIC -O0 -U_FORTIFY_SOURCE)
# The tests reuse this target's precompiled header, so they must all be compiled as it is.
set_target_properties(test_support PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(test_support PRIVATE -fPIE)
