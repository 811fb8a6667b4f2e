#include "net/tls/acceptor.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/system/signal_blocker.h"

namespace gpuward::net {
namespace {

using namespace std::chrono_literals;
using enum TlsSocket::Wait;

constexpr int kMaxAcceptedAtOnce = 16;
constexpr int kNiceness = 5;

}  // namespace

TlsAcceptor::TlsAcceptor(EventLoop& loop, Fd listener, TlsContext context,
                         std::function<void(TlsSocket)> on_socket)
    : listener_(std::move(listener)),
      stop_(eventfd(0, EFD_CLOEXEC)),
      on_socket_(std::move(on_socket)),
      deliver_(loop.Waker([this] { Deliver(); })),
      context_(std::move(context)),
      thread_(ThreadWithoutSignals<std::jthread>([this] { Run(); })) {}

TlsAcceptor::~TlsAcceptor() { eventfd_write(stop_.Get(), 1); }

void TlsAcceptor::Use(TlsContext context) {
  const std::scoped_lock lock(mutex_);
  context_ = std::move(context);
}

void TlsAcceptor::Run() {
  // Serving the clients that are already connected matters more than accepting new ones.
  setpriority(PRIO_PROCESS, gettid(), kNiceness);
  for (;;) {
    std::vector<pollfd> watched{{stop_.Get(), POLLIN, 0}, {listener_.Get(), POLLIN, 0}};
    for (const PendingHandshake& pending : pending_)
      watched.push_back({pending.socket.Descriptor(),
                         static_cast<short>(pending.wait == kToRead ? POLLIN : POLLOUT), 0});
    poll(watched.data(), watched.size(), pending_.empty() ? -1 : 1000);
    if (watched[0].revents != 0) return;
    for (std::size_t i = 0; i < pending_.size(); ++i) {
      if (watched[i + 2].revents != 0) Advance(pending_[i]);
    }
    std::erase_if(
        pending_, [now = std::chrono::steady_clock::now()](const PendingHandshake& pending) {
          return pending.wait == kNone || pending.wait == kFailed || pending.deadline < now;
        });
    if (watched[1].revents != 0) Accept();
  }
}

void TlsAcceptor::Accept() {
  for (int count = 0; count < kMaxAcceptedAtOnce; ++count) {
    Fd socket(accept4(listener_.Get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
      if (errno != EAGAIN && errno != ECONNABORTED)
        std::this_thread::sleep_for(20ms);  // The process is out of descriptors.
      return;
    }
    if (pending_.size() == kMaxHandshakes) pending_.erase(pending_.begin());
    const std::scoped_lock lock(mutex_);
    pending_.push_back({TlsSocket::Accepted(context_, std::move(socket)),
                        std::chrono::steady_clock::now() + kHandshakeTimeout});
  }
}

void TlsAcceptor::Advance(PendingHandshake& pending) {
  pending.wait = pending.socket.Handshake().wait;
  if (pending.wait != kNone) return;
  const std::scoped_lock lock(mutex_);
  ready_.push_back(std::move(pending.socket));
  deliver_();
}

void TlsAcceptor::Deliver() {
  std::unique_lock lock(mutex_);
  std::vector<TlsSocket> ready = std::exchange(ready_, {});
  lock.unlock();
  for (TlsSocket& socket : ready) on_socket_(std::move(socket));
}

}  // namespace gpuward::net
