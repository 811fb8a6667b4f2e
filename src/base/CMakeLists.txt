gpuward_library(command_parser SOURCES command_parser.cc USES base CLI11::CLI11)
gpuward_optimize_parser(command_parser.cc)

gpuward_library(base SOURCES . EXCEPT command_parser
  USES fmt::fmt Threads::Threads)
target_link_libraries(base PRIVATE Boost::headers spdlog::spdlog ${UTF8PROC} ${YAML_CPP})
set_source_files_properties(system/process.cc PROPERTIES
                            COMPILE_DEFINITIONS GPUWARD_VERSION="${PROJECT_VERSION}")
