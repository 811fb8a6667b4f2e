gpuward_library(net SOURCES . EXCEPT grpc/ tls/
  USES base)
target_link_libraries(net PRIVATE Boost::headers ZLIB::ZLIB)

# Apart, so that a program which speaks no TLS does not have to load it.
gpuward_library(tls SOURCES tls
  USES net)
target_link_libraries(tls PRIVATE Boost::headers OpenSSL::SSL)

gpuward_library(grpc SOURCES grpc USES net)
target_link_libraries(grpc PRIVATE ${NGHTTP2})
target_include_directories(grpc SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
