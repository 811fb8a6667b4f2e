gpuward_library(net
  SOURCES event_loop.cc gzip.cc http.cc http_client.cc http_server.cc link.cc readiness.cc
          stream.cc tcp.cc
  USES base)
target_link_libraries(net PRIVATE Boost::headers ZLIB::ZLIB)

# Apart, so that a program which speaks no TLS does not have to load it.
gpuward_library(tls
  SOURCES tls/acceptor.cc tls/certificates.cc tls/https_client.cc tls/openssl.cc tls/socket.cc
          tls/stream.cc
  USES net)
target_link_libraries(tls PRIVATE Boost::headers OpenSSL::SSL)

gpuward_test(net http_client_test.cc http_server_test.cc http_test.cc)
gpuward_test(tls tls/openssl_test.cc)
