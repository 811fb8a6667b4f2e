gpuward_library(net
  SOURCES event_loop.cc gzip.cc http.cc http_client.cc http_server.cc tcp.cc
  USES base)
target_link_libraries(net PRIVATE Boost::headers ZLIB::ZLIB)

gpuward_test(net http_test.cc)
