# The libraries, as this machine has them.

find_package(Boost 1.81 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/zes_api.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_library(NGHTTP2 nghttp2 REQUIRED)
find_library(NCURSESW ncursesw REQUIRED)
find_library(TINFO NAMES tinfow tinfo REQUIRED)
# The archive, where there is one: it saves each run of the CLI a shared library to load.
find_library(YAML_CPP NAMES libyaml-cpp.a yaml-cpp REQUIRED)
