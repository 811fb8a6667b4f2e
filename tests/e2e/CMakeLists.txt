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
  # CTest starts the costliest suites first, and a long file is usually a long run. Pytest exits 5
  # when all of a suite's tests belong to another build.
  file(SIZE ${suite} size)
  set_tests_properties(${name} PROPERTIES
    COST ${size}
    SKIP_RETURN_CODE 5
    TIMEOUT 900
    SKIP_REGULAR_EXPRESSION "^s+ +\\[100%\\]"
    ENVIRONMENT "E2E_BUILD=${PROJECT_BINARY_DIR};E2E_PEERS=${GPUWARD_PEERS}")
  if(name MATCHES "^e2e.(fleet|driver_faults|soak)$")
    set_tests_properties(${name} PROPERTIES COST 100000)
  endif()
  # Clusters share a mount point on the host, and one takes both cores.
  if(name MATCHES "^e2e.(kubernetes|volcano|dra|dra_shares)$")
    set_tests_properties(${name} PROPERTIES RESOURCE_LOCK cluster COST 1000000)
  endif()
endforeach()
