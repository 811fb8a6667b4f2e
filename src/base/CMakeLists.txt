gpuward_library(command_parser SOURCES command_parser.cc USES base CLI11::CLI11)

gpuward_library(base
  SOURCES error.cc file.cc json.cc json_writer.cc log.cc moment.cc nvidia_files.cc process.cc
          procfs.cc quantity.cc random.cc sysfs.cc text.cc text_file.cc time.cc unicode.cc
          unix_socket.cc users.cc worker.cc yaml.cc
  USES fmt::fmt Threads::Threads)
target_link_libraries(base PRIVATE Boost::headers spdlog::spdlog ${YAML_CPP})
set_source_files_properties(process.cc PROPERTIES
                            COMPILE_DEFINITIONS GPUWARD_VERSION="${PROJECT_VERSION}")

gpuward_test(base json_test.cc json_writer_test.cc moment_test.cc procfs_test.cc text_file_test.cc
                  time_test.cc unicode_test.cc yaml_test.cc)
