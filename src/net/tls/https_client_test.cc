#include "net/tls/https_client.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <thread>

#include <gmock/gmock.h>

namespace gpuward::net {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr auto kTimeout = 1min;
constexpr const char* kOk = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
constexpr const char* kDisconnect = "";
constexpr const char* kDisconnectAndStopAccepting = "stop";

CertificateAuthority NewAuthority() {
  return CertificateAuthority::Load(CertificateAuthority::Create().value()).value();
}

/// A server on the loopback address that answers each request with the next of its responses.
class ScriptedServer {
 public:
  struct Log {
    int connections = 0;
    std::vector<std::string> requests;
    std::string client_name;
  };

  ScriptedServer(const CertificateAuthority& authority, std::vector<std::string> responses)
      : context_(TlsContext::For(TlsContext::ServerSettings{
                                     authority.IssueForServer({}).value(), authority.Pem(), {}, {}})
                     .value()),
        responses_(std::move(responses)),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  ServerAddress Address() const { return ParseServers(listener_.url.substr(7)).value().front(); }

  Log Stop() {
    thread_ = {};
    return log_;
  }

 private:
  static bool IsReadable(int socket, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (AwaitSocket(socket, POLLIN, std::chrono::steady_clock::now() + 10ms)) return true;
    }
    return false;
  }

  void Run(const std::stop_token& stop) {
    while (IsReadable(listener_.socket.Get(), stop)) {
      TlsSocket socket = TlsSocket::Accepted(
          context_, Fd(accept4(listener_.socket.Get(), nullptr, nullptr, SOCK_NONBLOCK)));
      ++log_.connections;
      std::array<char, 4096> block{};
      while (IsReadable(socket.Descriptor(), stop)) {
        const TlsSocket::Progress read = socket.Read(block);
        if (read.wait == TlsSocket::Wait::kFailed) break;
        if (read.bytes == 0) continue;
        log_.client_name = socket.Peer().value_or(PeerIdentity()).name;
        const std::string& response = responses_.at(log_.requests.size());
        log_.requests.emplace_back(block.data(), read.bytes);
        if (response == kDisconnect) break;
        if (response == kDisconnectAndStopAccepting) return;
        socket.Write(response);
      }
    }
  }

  TcpListener listener_ = ListenTcp("127.0.0.1", 0).value();
  TlsContext context_;
  std::vector<std::string> responses_;
  Log log_;
  std::jthread thread_;
};

class HttpsClientTest : public testing::Test {
 protected:
  HttpsClientTest() { std::signal(SIGPIPE, SIG_IGN); }

  HttpsClient PinnedClient(std::vector<ServerAddress> servers) const {
    return {TlsContext::For(TlsContext::ClientSettings{.pin = authority.Pin()}).value(),
            std::move(servers)};
  }

  static Result<ClientResponse> Get(HttpsClient& client) {
    return client.Send("GET", "/", "", "", kTimeout);
  }

  CertificateAuthority authority = NewAuthority();
};

TEST_F(HttpsClientTest, SendsTheTargetUnchangedAndKeepsItsConnection) {
  ScriptedServer server(authority, {kOk, kOk});
  HttpsClient client = PinnedClient({server.Address()});
  EXPECT_EQ(client.Send("DELETE", "/a/../b#c", "X-A: 1\r\n", "", kTimeout).value().body, "ok");
  EXPECT_EQ(Get(client).value().status, 200);
  EXPECT_FALSE(client.WasSentTwice());
  const auto log = server.Stop();
  EXPECT_EQ(log.connections, 1);
  EXPECT_THAT(log.requests.at(0), HasSubstr("DELETE /a/../b#c HTTP/1.1\r\n"));
  EXPECT_THAT(log.requests.at(0), HasSubstr("\r\nX-A: 1\r\n"));
  EXPECT_THAT(log.requests.at(1), HasSubstr("GET / HTTP/1.1\r\nHost: " + server.Address().Text()));
}

TEST_F(HttpsClientTest, SendsNothingToAReplicaOfAnotherAuthorityAndTriesTheNext) {
  ScriptedServer impostor(NewAuthority(), {kOk});
  ScriptedServer server(authority, {kOk});
  HttpsClient only_impostor = PinnedClient({impostor.Address()});
  const Error error = Get(only_impostor).error();
  EXPECT_THAT(error.message, HasSubstr("is not trusted: self-signed"));
  EXPECT_NE(error.system_code, ECONNABORTED);
  HttpsClient client = PinnedClient({impostor.Address(), server.Address()});
  EXPECT_TRUE(Get(client));
  EXPECT_FALSE(client.WasSentTwice());
  EXPECT_THAT(impostor.Stop().requests, testing::IsEmpty());
}

TEST_F(HttpsClientTest, RefusesACertificateForAnotherHost) {
  ScriptedServer server(authority, {kOk});
  const TlsContext::ClientSettings settings{.authorities = authority.Pem(), .by_host_name = true};
  HttpsClient client(TlsContext::For(settings).value(), {server.Address()});
  EXPECT_THAT(Get(client).error().message, HasSubstr("is not trusted: IP address mismatch"));
}

TEST_F(HttpsClientTest, PresentsItsCertificate) {
  ScriptedServer server(authority, {kOk});
  const KeyPair key = NewKeyPair().value();
  const TlsCredentials own{authority.IssueForNode("gpu01", key.public_der, 1h).value(),
                           key.private_pem};
  const TlsContext::ClientSettings settings{.authorities = authority.Pem(), .own = own};
  HttpsClient client(TlsContext::For(settings).value(), {server.Address()});
  EXPECT_TRUE(Get(client));
  EXPECT_EQ(server.Stop().client_name, "gpu01");
}

TEST_F(HttpsClientTest, SendsARequestAtMostTwiceAndSaysSo) {
  // The first request breaks a new connection, and the second breaks a kept one.
  ScriptedServer server(authority, {kDisconnect, kOk, kDisconnect, kDisconnect, kOk});
  HttpsClient client = PinnedClient({server.Address()});
  EXPECT_TRUE(Get(client));
  EXPECT_TRUE(client.WasSentTwice());
  EXPECT_EQ(client.Send("POST", "/", "", "", kTimeout).error().system_code, ECONNABORTED);
  EXPECT_TRUE(client.WasSentTwice());
  EXPECT_EQ(server.Stop().requests.size(), 4);
}

TEST_F(HttpsClientTest, TriesTheNextReplicaIfAKeptConnectionBreaksAndItsReplicaHangs) {
  ScriptedServer hanging(authority, {kOk, kDisconnectAndStopAccepting});
  ScriptedServer server(authority, {kOk});
  HttpsClient client = PinnedClient({hanging.Address(), server.Address()});
  EXPECT_TRUE(Get(client));
  EXPECT_TRUE(Get(client));
  EXPECT_TRUE(client.WasSentTwice());
  EXPECT_EQ(server.Stop().requests.size(), 1);
}

TEST_F(HttpsClientTest, UsesNoProxyAndFollowsNoRedirect) {
  ScriptedServer proxy(authority, {});
  ScriptedServer server(authority,
                        {"HTTP/1.1 302 Found\r\nLocation: /b\r\nContent-Length: 0\r\n\r\n", kOk});
  setenv("https_proxy", proxy.Address().Text().c_str(), 1);
  HttpsClient client = PinnedClient({server.Address()});
  const Result<ClientResponse> response = Get(client);
  unsetenv("https_proxy");
  EXPECT_EQ(response.value().status, 302);
  EXPECT_EQ(proxy.Stop().connections, 0);
}

TEST_F(HttpsClientTest, StreamsOnlyTheBodyOfASuccess) {
  ScriptedServer server(authority, {kOk, "HTTP/1.1 410 Gone\r\nContent-Length: 4\r\n\r\ngone"});
  HttpsClient client = PinnedClient({server.Address()});
  std::string streamed;
  const auto append = [&](std::string_view bytes) { streamed += bytes; };
  EXPECT_EQ(client.GetStreaming("/", "", kTimeout, append).value().body, "");
  EXPECT_EQ(client.GetStreaming("/", "", kTimeout, append).value().body, "gone");
  EXPECT_EQ(streamed, "ok");
}

}  // namespace
}  // namespace gpuward::net
