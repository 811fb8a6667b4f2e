# Debian's own Python, which is the one that sees its python3-pytest.
find_program(GPUWARD_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
if(GPUWARD_PEERS)
  file(GLOB peer_suites CONFIGURE_DEPENDS peers/test_*.py)
endif()

foreach(suite IN LISTS suites peer_suites)
  get_filename_component(name ${suite} NAME_WE)
  string(REPLACE "test_" "e2e." name ${name})
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND ${GPUWARD_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${suite})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 900
    SKIP_REGULAR_EXPRESSION "^s+ +\\[100%\\]"
    ENVIRONMENT "E2E_BUILD=${PROJECT_BINARY_DIR};E2E_PEERS=${GPUWARD_PEERS}")
  # Clusters share a mount point on the host, and one takes both cores.
  if(name MATCHES "^e2e.(kubernetes|volcano|dra|dra_shares)$")
    set_tests_properties(${name} PROPERTIES RESOURCE_LOCK cluster COST 100)
  endif()
endforeach()
