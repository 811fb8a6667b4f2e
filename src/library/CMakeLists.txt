include(CMakePackageConfigHelpers)

# The library uses only the headers of other folders, because their archives need the C++ runtime.
gpuward_library(library SOURCES client.cc loader.cc reachability.cc snapshot_view.cc values.cc
                                visibility.cc)
target_compile_options(library PRIVATE -fno-exceptions)
target_compile_definitions(library PRIVATE GPUWARD_VERSION="${PROJECT_VERSION}")
target_include_directories(library PUBLIC include)
target_include_directories(library SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
add_dependencies(library schemas)

gpuward_plain_library(libgpuward EXPORTS exports.map SOURCES $<TARGET_OBJECTS:library>)
set_target_properties(libgpuward PROPERTIES
  OUTPUT_NAME gpuward EXPORT_NAME gpuward SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_include_directories(libgpuward INTERFACE $<INSTALL_INTERFACE:include>)

configure_file(gpuward.pc.in gpuward.pc @ONLY)
write_basic_package_version_file(gpuwardConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS libgpuward EXPORT gpuward DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)
install(EXPORT gpuward NAMESPACE gpuward:: FILE gpuwardConfig.cmake DESTINATION lib/cmake/gpuward)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpuwardConfigVersion.cmake DESTINATION lib/cmake/gpuward)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpuward.pc DESTINATION lib/pkgconfig)

gpuward_test(library client_test.cc visibility_test.cc)
if(GPUWARD_TESTS)
  target_link_libraries(library_test PRIVATE wire)
  target_compile_definitions(library_test PRIVATE
                             GPUWARD_SAMPLES="${PROJECT_SOURCE_DIR}/tests/samples")
endif()
