#include "net/stream.h"

#include <sys/socket.h>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>

namespace gpuward::net {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

class SocketStream final : public Stream {
 public:
  SocketStream(EventLoop& loop, int family, Fd socket)
      : socket_(loop.Context(), {family, 0}, socket.Release()) {}

  void Read(std::span<char> buffer, Done done) override {
    socket_.async_read_some(asio::buffer(buffer.data(), buffer.size()),
                            Completion(std::move(done)));
  }

  void Write(std::string_view head, std::string_view body, Done done) override {
    socket_.async_write_some(std::array{asio::const_buffer(head.data(), head.size()),
                                        asio::const_buffer(body.data(), body.size())},
                             Completion(std::move(done)));
  }

  void FinishWriting() override { shutdown(socket_.native_handle(), SHUT_WR); }

  void Close() override {
    error_code ignored;
    ignored = socket_.close(ignored);
  }

  bool IsOpen() const override { return socket_.is_open(); }

 private:
  struct Completion {
    void operator()(error_code error, std::size_t size) const { done(error ? 0 : size); }
    Done done;
  };

  asio::generic::stream_protocol::socket socket_;
};

}  // namespace

std::unique_ptr<Stream> PlainStream(EventLoop& loop, int family, Fd socket) {
  return std::make_unique<SocketStream>(loop, family, std::move(socket));
}

}  // namespace gpuward::net
