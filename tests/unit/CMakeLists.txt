# What the unit tests share. They stand beside their source.
add_library(stated STATIC stated.cc)
target_include_directories(stated PUBLIC .)
target_compile_definitions(stated PRIVATE GPUWARD_LIMITS="${PROJECT_SOURCE_DIR}/docs/limits.md")
target_link_libraries(stated PRIVATE GTest::gtest)
