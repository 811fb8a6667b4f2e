set(generated ${PROJECT_BINARY_DIR}/generated)
foreach(schema snapshot messages records)
  list(APPEND schemas ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.fbs)
  list(APPEND headers ${generated}/${schema}_generated.h)
endforeach()
add_custom_command(OUTPUT ${headers} DEPENDS ${schemas}
                   COMMAND ${FLATC} --cpp --scoped-enums -o ${generated} ${schemas})
add_custom_target(schemas DEPENDS ${headers})

gpuward_library(snapshot
  SOURCES codec.cc control_records.cc fleet_messages.cc generation.cc kube_messages.cc messages.cc parts.cc records.cc
  USES model)
add_dependencies(snapshot schemas)
target_include_directories(snapshot SYSTEM PRIVATE ${generated})

gpuward_test(snapshot codec_test.cc fleet_messages_test.cc messages_test.cc)
if(GPUWARD_TESTS)
  target_include_directories(snapshot_test SYSTEM PRIVATE ${generated})
  target_compile_definitions(snapshot_test PRIVATE
                             GPUWARD_SAMPLES="${PROJECT_SOURCE_DIR}/tests/samples")
endif()
