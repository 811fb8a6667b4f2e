#include "net/tls/https_client.h"

#include <curl/curl.h>
#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/text/strings.h"
#include "net/tls/openssl.h"

namespace gpuward::net {
namespace {

constexpr long kConnectTimeoutSeconds = 10;
constexpr std::size_t kMaxResponseBytes = std::size_t{256} << 20;
constexpr int kMaxTimesSent = 2;

using CurlList = Owned<curl_slist, curl_slist_free_all>;

CurlList ListOfLines(std::string_view text) {
  curl_slist* list = nullptr;
  for (const std::string_view line : Split(text, '\n')) {
    if (!line.empty()) list = curl_slist_append(list, std::string(Trim(line)).c_str());
  }
  return CurlList(list);
}

void SetFixedOptions(CURL* curl) {
  for (const auto& [option, value] : std::initializer_list<std::pair<CURLoption, long>>{
           {CURLOPT_NOSIGNAL, 1},
           {CURLOPT_NETRC, CURL_NETRC_IGNORED},
           {CURLOPT_FOLLOWLOCATION, 0},
           {CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1},
           {CURLOPT_SSLVERSION, CURL_SSLVERSION_TLSv1_2},
           {CURLOPT_SSL_SESSIONID_CACHE, 0},
           {CURLOPT_DNS_CACHE_TIMEOUT, 0},
           {CURLOPT_MAXCONNECTS, 1},
           {CURLOPT_CONNECTTIMEOUT, kConnectTimeoutSeconds},
           {CURLOPT_MAXFILESIZE, kMaxResponseBytes},
           {CURLOPT_UPLOAD_BUFFERSIZE, CURL_MAX_WRITE_SIZE}})
    curl_easy_setopt(curl, option, value);
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_CAINFO, nullptr);
  curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
}

}  // namespace

/// One request, and the callbacks through which libcurl reports on it.
struct HttpsClient::Transfer {
  static int OnNewSocket(void* self, curl_socket_t socket, curlsocktype) {
    static_cast<Transfer*>(self)->connecting = true;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
  }

  static CURLcode OnHandshake(CURL*, void* tls, void* self) {
    const HttpsClient& client = *static_cast<Transfer*>(self)->client;
    return client.context_.ApplyTo(static_cast<SSL_CTX*>(tls), client.servers_.front())
               ? CURLE_OK
               : CURLE_SSL_CERTPROBLEM;
  }

  /// libcurl itself repeats a request if a kept connection turns out to be closed, and this counts
  /// those repeats too.
  static int BeforeSending(void* self, char*, char*, int, int) {
    static_cast<Transfer*>(self)->connecting = false;
    ++static_cast<Transfer*>(self)->client->times_sent_;
    return CURL_PREREQFUNC_OK;
  }

  static std::size_t OnBytes(const char* bytes, std::size_t, std::size_t size, void* self) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    transfer.received_bytes += size;
    if (transfer.received_bytes > kMaxResponseBytes) return 0;
    if (transfer.on_body && transfer.Info(CURLINFO_RESPONSE_CODE) == 200) {
      transfer.on_body({bytes, size});
    } else {
      transfer.response_body.append(bytes, size);
    }
    return size;
  }

  long Info(CURLINFO key) const {
    long value = 0;
    curl_easy_getinfo(client->curl_.get(), key, &value);
    return value;
  }

  /// Tries the client's first server.
  CURLcode Attempt() {
    CURL* curl = client->curl_.get();
    const ServerAddress& server = client->servers_.front();
    // The URL names the host that the certificate has to be for, which need not be the address.
    const ServerAddress named{client->context_.ExpectedName(server), server.port};
    const CurlList connect_to = ListOfLines("::" + server.Text());
    const CurlList lines =
        ListOfLines(fmt::format("Host: {}\nExpect:\n{}", server.Text(), headers));
    SetFixedOptions(curl);
    curl_easy_setopt(curl, CURLOPT_URL, ("https://" + named.Text()).c_str());
    curl_easy_setopt(curl, CURLOPT_CONNECT_TO, connect_to.get());
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, std::string(method).c_str());
    curl_easy_setopt(curl, CURLOPT_REQUEST_TARGET, std::string(target).c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lines.get());
    if (method != "GET") {
      curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
      curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.empty() ? "" : body.begin());
    }
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                     std::chrono::ceil<std::chrono::milliseconds>(timeout).count());
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error_text.data());
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, BeforeSending);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, OnBytes);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, OnNewSocket);
    for (const CURLoption data :
         {CURLOPT_SOCKOPTDATA, CURLOPT_SSL_CTX_DATA, CURLOPT_PREREQDATA, CURLOPT_WRITEDATA})
      curl_easy_setopt(curl, data, this);
    response_body.clear();
    received_bytes = 0;
    // This option fails if libcurl was not built with OpenSSL, and nothing may be sent without it.
    CURLcode code = curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, OnHandshake);
    if (code == CURLE_OK) code = curl_easy_perform(curl);
    status = static_cast<int>(Info(CURLINFO_RESPONSE_CODE));
    verify_result = Info(CURLINFO_SSL_VERIFYRESULT);
    curl_easy_reset(curl);  // The connection stays open.
    return code;
  }

  std::string Explain(CURLcode code) const {
    if (code == CURLE_FILESIZE_EXCEEDED || received_bytes > kMaxResponseBytes)
      return fmt::format("the answer is larger than the limit of {} bytes", kMaxResponseBytes);
    return error_text[0] != '\0' ? error_text.data() : curl_easy_strerror(code);
  }

  std::string_view method;
  std::string_view target;
  std::string_view headers;
  std::string_view body;
  std::chrono::nanoseconds timeout;
  OnBody on_body = {};

  HttpsClient* client = nullptr;
  bool connecting = false;
  int status = 0;
  std::string response_body = {};
  std::size_t received_bytes = 0;
  long verify_result = X509_V_OK;
  std::array<char, CURL_ERROR_SIZE> error_text = {};
};

HttpsClient::HttpsClient(TlsContext context, std::vector<ServerAddress> servers)
    : context_(std::move(context)),
      servers_(std::move(servers)),
      curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) throw std::bad_alloc();
}

Result<ClientResponse> HttpsClient::Send(std::string_view method, std::string_view target,
                                         std::string_view headers, std::string_view body,
                                         std::chrono::nanoseconds timeout) {
  return Perform({method, target, headers, body, timeout});
}

Result<ClientResponse> HttpsClient::GetStreaming(std::string_view target, std::string_view headers,
                                                 std::chrono::nanoseconds timeout,
                                                 const OnBody& on_body) {
  return Perform({"GET", target, headers, "", timeout, on_body});
}

Result<ClientResponse> HttpsClient::Perform(Transfer transfer) {
  transfer.client = this;
  times_sent_ = 0;
  std::optional<Failure> failure;
  for (std::size_t unreachable = 0; unreachable < servers_.size();) {
    const int sent_before = times_sent_;
    const CURLcode code = transfer.Attempt();
    if (code == CURLE_OK) return ClientResponse{transfer.status, std::move(transfer.response_body)};
    const ServerAddress& server = servers_.front();
    if (times_sent_ > sent_before) {
      failure = Failure(Error{.message = fmt::format("no answer came from {}: {}", server.Text(),
                                                     transfer.Explain(code)),
                              .system_code = ECONNABORTED});
      // If a kept connection breaks, libcurl connects again, and that can time out as well.
      const bool answer_timed_out = code == CURLE_OPERATION_TIMEDOUT && !transfer.connecting;
      if (answer_timed_out || transfer.on_body || times_sent_ >= kMaxTimesSent) break;
      if (transfer.connecting) std::ranges::rotate(servers_, servers_.begin() + 1);
      unreachable = 0;
    } else {
      const bool untrusted = code == CURLE_PEER_FAILED_VERIFICATION;
      failure = failure.value_or(ConnectFailure(
          server, untrusted ? transfer.verify_result : X509_V_OK, transfer.Explain(code)));
      std::ranges::rotate(servers_, servers_.begin() + 1);
      ++unreachable;
    }
  }
  return failure.value_or(Fail("no server is named"));
}

}  // namespace gpuward::net
