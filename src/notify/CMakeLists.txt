gpuward_library(notify SOURCES . EXCEPT webhook
  USES net store wire)

# Only gpuward-fleet links this, because the agent and the server must not link libcurl.
gpuward_library(webhook SOURCES webhook.cc USES notify)
target_link_libraries(webhook PRIVATE CURL::libcurl)
