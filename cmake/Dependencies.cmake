find_package(Threads REQUIRED)
find_program(FLATC flatc REQUIRED)
find_program(NODE node REQUIRED)

if(GPUWARD_PORTABLE)
  include(${CMAKE_CURRENT_LIST_DIR}/portable/Libraries.cmake)
else()
  include(${CMAKE_CURRENT_LIST_DIR}/Libraries.cmake)
endif()

if(GPUWARD_TESTS)
  find_package(GTest REQUIRED)
  find_library(RAPIDCHECK rapidcheck REQUIRED)
endif()
