#include "net/http/server.h"

#include <sys/socket.h>

#include <array>

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::net {
namespace {

TEST(HttpServer, AStreamsReaderMayFallOnlySoFarBehind) {
  EventLoop loop;
  const auto flood = [&](const std::shared_ptr<Responder>& exchange) {
    exchange->Reply({.content_type = "text/event-stream"});
    // The backlog cannot drain while this function blocks the loop.
    EXPECT_TRUE(exchange->Stream(std::string(Limit("A stream's unread events"), 'x')));
    EXPECT_FALSE(exchange->Stream("x"));
    loop.Stop();
  };
  HttpServer server(loop, Fd(),
                    {[&](const HttpRequest&) { return HttpResponse{.deferred = flood}; }, {}});

  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  const Fd client(ends[0]);
  server.Serve(PlainStream(loop, AF_UNIX, Fd(ends[1])), {});
  ASSERT_TRUE(WriteAll(client.Get(), "GET / HTTP/1.0\r\n\r\n"));
  loop.Run();
}

}  // namespace
}  // namespace gpuward::net
