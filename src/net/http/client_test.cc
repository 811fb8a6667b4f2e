#include "net/http/client.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <thread>

#include <gmock/gmock.h>

#include "base/system/unix_socket.h"
#include "stated.h"

namespace gpuward::net {
namespace {

Result<ClientResponse> AnswerOfSize(std::size_t size) {
  const std::string path = testing::TempDir() + "gpuward-test-" + std::to_string(getpid());
  const Fd listener = TRY(ListenUnix(path));
  const std::jthread agent([&] {
    pollfd waiting{listener.Get(), POLLIN, 0};
    poll(&waiting, 1, -1);
    const Fd socket(accept(listener.Get(), nullptr, nullptr));
    unlink(path.c_str());
    std::array<char, 256> request{};
    EXPECT_GT(read(socket.Get(), request.data(), request.size()), 0);
    std::string answer = "HTTP/1.1 200 OK\r\n\r\n";
    answer.resize(size);
    EXPECT_TRUE(WriteAll(socket.Get(), answer));
  });
  return SendToUnixSocket(path, "GET", "/", "*/*", std::chrono::minutes(1));
}

TEST(SendToUnixSocket, AcceptsAnAnswerUpToItsLimit) {
  const std::size_t max_bytes = Limit("An agent's answer to a command");
  EXPECT_TRUE(AnswerOfSize(max_bytes));
  const Result<ClientResponse> longer = AnswerOfSize(max_bytes + 1);
  ASSERT_FALSE(longer);
  EXPECT_THAT(longer.error().message, testing::HasSubstr(std::to_string(max_bytes)));
}

}  // namespace
}  // namespace gpuward::net
