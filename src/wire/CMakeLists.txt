# Only libgpuward and the tests use code that is generated from the schemas.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS *.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  list(APPEND headers ${generated}/${name}_generated.h)
endforeach()
add_custom_command(OUTPUT ${headers} DEPENDS ${schemas}
                   COMMAND ${FLATC} --cpp --scoped-enums -I ${CMAKE_CURRENT_SOURCE_DIR}/snapshot
                           -o ${generated} ${schemas})
add_custom_target(schemas DEPENDS ${headers})

gpuward_library(wire SOURCES .
  USES control)

if(GPUWARD_TESTS)
  find_library(FLATBUFFERS_PARSER flatbuffers REQUIRED)
  add_dependencies(wire_test schemas)
  target_link_libraries(wire_test PRIVATE ${FLATBUFFERS_PARSER})
  target_include_directories(wire_test SYSTEM PRIVATE ${generated})
  target_compile_definitions(wire_test PRIVATE
                             GPUWARD_SAMPLES="${PROJECT_SOURCE_DIR}/tests/samples"
                             GPUWARD_SCHEMAS="${CMAKE_CURRENT_SOURCE_DIR}")
endif()
