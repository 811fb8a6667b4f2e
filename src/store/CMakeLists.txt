gpuward_library(store SOURCES database.cc USES base)
target_link_libraries(store PRIVATE SQLite::SQLite3)
