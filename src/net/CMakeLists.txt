gpuward_library(net SOURCES . EXCEPT grpc/ tls/
  USES base)
target_link_libraries(net PRIVATE Boost::headers ZLIB::ZLIB)

# TLS is a library of its own, so that a program which needs no TLS does not load OpenSSL.
gpuward_library(tls SOURCES tls EXCEPT tls/https_client
  USES net)
target_link_libraries(tls PRIVATE Boost::headers OpenSSL::SSL)

# The HTTPS client is one too, because libcurl costs start-up time and memory. `gpuward`, the agent,
# the probe and the server must not link it.
gpuward_library(https SOURCES tls/https_client.cc tls/https_client_test.cc USES tls)
target_link_libraries(https PRIVATE CURL::libcurl OpenSSL::SSL)

gpuward_library(grpc SOURCES grpc USES net)
target_link_libraries(grpc PRIVATE ${NGHTTP2})
target_include_directories(grpc SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
