gpuward_library(store SOURCES sqlite.cc USES base)
target_link_libraries(store PRIVATE SQLite::SQLite3)

# PostgreSQL is a library of its own, so that only the server links libpq.
gpuward_library(postgres SOURCES postgres.cc USES base)
target_link_libraries(postgres PRIVATE PostgreSQL::PostgreSQL)
