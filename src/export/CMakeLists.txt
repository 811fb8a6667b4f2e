gpuward_library(export SOURCES . EXCEPT otlp/http_sender
  PRECOMPILE model/catalogue/catalogue.h model/node.h
  USES model net)
target_include_directories(export SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})

# Only gpuward-fleet links this, because the agent must not link libcurl.
gpuward_library(otlp_sender SOURCES otlp/http_sender.cc USES export)
target_link_libraries(otlp_sender PRIVATE CURL::libcurl)
