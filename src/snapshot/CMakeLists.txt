set(generated ${PROJECT_BINARY_DIR}/generated)
set(schemas ${CMAKE_CURRENT_SOURCE_DIR}/snapshot.fbs ${CMAKE_CURRENT_SOURCE_DIR}/messages.fbs)
set(headers ${generated}/snapshot_generated.h ${generated}/messages_generated.h)
add_custom_command(OUTPUT ${headers} DEPENDS ${schemas}
                   COMMAND ${FLATC} --cpp --scoped-enums -o ${generated} ${schemas})

gpuward_library(snapshot
  SOURCES codec.cc generation.cc messages.cc parts.cc ${headers}
  USES model)
target_include_directories(snapshot SYSTEM PRIVATE ${generated})

gpuward_test(snapshot codec_test.cc messages_test.cc)
if(GPUWARD_TESTS)
  target_include_directories(snapshot_test SYSTEM PRIVATE ${generated})
  target_compile_definitions(snapshot_test PRIVATE
                             GPUWARD_SAMPLES="${PROJECT_SOURCE_DIR}/tests/samples")
endif()
