// OpenSSL works on the socket itself, and Asio only waits. Asio's own TLS stream would keep 68 kB
// of buffers for each idle connection.

#include <sys/socket.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>

#include "net/tls/socket.h"

namespace gpuward::net {
namespace {

namespace asio = boost::asio;
using Waiter = asio::posix::stream_descriptor;

class EncryptedStream final : public Stream {
 public:
  EncryptedStream(EventLoop& loop, TlsSocket socket)
      : socket_(std::move(socket)), waiter_(loop.Context(), socket_->Descriptor()) {}
  ~EncryptedStream() override { Close(); }

  void Read(std::span<char> buffer, Done done) override {
    Attempt([this, buffer] { return socket_->Read(buffer); }, std::move(done));
  }

  void Write(std::string_view head, std::string_view body, Done done) override {
    Attempt([this, bytes = head.empty() ? body : head] { return socket_->Write(bytes); },
            std::move(done));
  }

  void FinishWriting() override {
    if (socket_) shutdown(socket_->Descriptor(), SHUT_WR);
  }

  void Close() override {
    if (socket_) waiter_.release();
    socket_.reset();
  }

  bool IsOpen() const override { return socket_.has_value(); }
  std::string WhyEnded() const override {
    return socket_ ? socket_->WhyFailed() : Stream::WhyEnded();
  }

 private:
  template <typename Operation>
  void Attempt(Operation operation, Done done) {
    using enum TlsSocket::Wait;
    const TlsSocket::Progress progress = socket_ ? operation() : TlsSocket::Progress{kFailed};
    if (progress.wait == kNone || progress.wait == kFailed) {
      asio::post(waiter_.get_executor(),
                 [done = std::move(done), progress] { done(progress.bytes); });
      return;
    }
    waiter_.async_wait(
        progress.wait == kToRead ? Waiter::wait_read : Waiter::wait_write,
        [this, operation, done = std::move(done)](boost::system::error_code) mutable {
          Attempt(operation, std::move(done));
        });
  }

  std::optional<TlsSocket> socket_;
  Waiter waiter_;
};

}  // namespace

std::unique_ptr<Stream> TlsStream(EventLoop& loop, TlsSocket socket) {
  return std::make_unique<EncryptedStream>(loop, std::move(socket));
}

}  // namespace gpuward::net
