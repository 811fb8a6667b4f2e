#include "export/otlp/http_sender.h"

#include <curl/curl.h>
#include <unistd.h>

#include <memory>
#include <system_error>

#include "base/formats/text_file.h"
#include "base/system/message_channel.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "export/otlp/sender_messages.h"
#include "model/otlp_headers.h"
#include "net/authorities.h"
#include "net/http/gzip.h"

namespace gpuward::exporter::otlp {
namespace {

using enum Outcome::Kind;
using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

constexpr unsigned kSpareSeconds = 5;

/// The file is read for each request, so that a new token needs no reload.
Result<std::string> HeadersOf(const OtlpTarget& target) {
  if (target.headers_file.empty()) return target.headers;
  return ParseHeadersFile(TRY(ReadTextFile(target.headers_file)), target.headers_file);
}

HeaderList ListHeaders(std::string_view given, bool gzip) {
  const std::string lines = fmt::format("Content-Type: application/x-protobuf\nExpect:\n{}{}",
                                        gzip ? "Content-Encoding: gzip\n" : "", given);
  curl_slist* list = nullptr;
  for (const std::string_view line : Split(lines, '\n')) {
    if (!line.empty()) list = curl_slist_append(list, std::string(line).c_str());
  }
  return {list, curl_slist_free_all};
}

std::size_t KeepResponse(const char* bytes, std::size_t, std::size_t size, void* kept) {
  std::string& body = *static_cast<std::string*>(kept);
  if (body.size() + size > kMaxResponseBytes) return 0;
  body.append(bytes, size);
  return size;
}

/// Keeps its connection between requests. It follows no redirect, which would take the headers to
/// another host, and it asks for no compression of the response.
class HttpSender {
 public:
  Outcome Post(const SendRequest& request) {
    const OtlpTarget& target = request.target;
    const Result<std::string> headers = HeadersOf(target);
    if (!headers) return {kRetry, MessageWithHint(headers.error())};
    if (!curl_ || target != target_) Open(request);
    if (!curl_) return {kRetry, "libcurl cannot be started"};

    const std::string packed = target.gzip ? net::Gzip(request.body) : "";
    const std::string_view body = target.gzip ? packed : request.body;
    const HeaderList list = ListHeaders(*headers, target.gzip);
    std::string answer;
    CURL* curl = curl_.get();
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list.get());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.begin());
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer);
    const CURLcode code = curl_easy_perform(curl);
    if (code == CURLE_WRITE_ERROR) {
      return {kDropped,
              fmt::format("the receiver's response is larger than {} bytes", kMaxResponseBytes)};
    }
    // The status decides even if the rest of the response is missing, or data would be doubled.
    if (Info(CURLINFO_RESPONSE_CODE) >= 200) return OutcomeOf(ResponseWith(answer), *headers);
    Outcome outcome{kRetry, Explain(code)};
    curl_.reset();  // The next attempt then reads the certificates and looks up the host again.
    return outcome;
  }

 private:
  void Open(const SendRequest& request) {
    target_ = request.target;
    curl_.reset(curl_easy_init());
    CURL* curl = curl_.get();
    if (!curl) return;
    curl_easy_setopt(curl, CURLOPT_URL, target_.url.c_str());
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                     std::chrono::ceil<std::chrono::milliseconds>(target_.timeout).count());
    curl_easy_setopt(curl, CURLOPT_USERAGENT, fmt::format("gpuward/{}", Version()).c_str());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, KeepResponse);
    const std::string authorities =
        target_.ca_file.empty() ? net::FindAuthorities(request.sysroot) : target_.ca_file;
    if (!authorities.empty()) {
      curl_easy_setopt(curl, CURLOPT_CAINFO, authorities.c_str());
      curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
    }
    if (!target_.client_certificate.empty())
      curl_easy_setopt(curl, CURLOPT_SSLCERT, target_.client_certificate.c_str());
    if (!target_.client_key.empty())
      curl_easy_setopt(curl, CURLOPT_SSLKEY, target_.client_key.c_str());
  }

  long Info(CURLINFO key) const {
    long value = 0;
    curl_easy_getinfo(curl_.get(), key, &value);
    return value;
  }

  Response ResponseWith(std::string_view body) const {
    const char* type = nullptr;
    curl_off_t retry_after = 0;  // libcurl has turned a date into seconds.
    curl_easy_getinfo(curl_.get(), CURLINFO_CONTENT_TYPE, &type);
    curl_easy_getinfo(curl_.get(), CURLINFO_RETRY_AFTER, &retry_after);
    return {Info(CURLINFO_RESPONSE_CODE), type ? type : "", body,
            std::chrono::seconds(retry_after)};
  }

  /// libcurl's detailed message is not used, because it names the host.
  std::string Explain(CURLcode code) const {
    switch (code) {
      case CURLE_OPERATION_TIMEDOUT:
        return fmt::format("the receiver did not answer within {} s", Seconds(target_.timeout));
      case CURLE_PEER_FAILED_VERIFICATION:
        return "the receiver's certificate is not trusted; check the endpoint's host name, or name "
               "the certificate authority's file in otlp.ca_file";
      case CURLE_SSL_CONNECT_ERROR:
        return "the TLS handshake has failed; check whether the receiver uses http or https";
      case CURLE_SSL_CACERT_BADFILE:
        return "the file of the certificate authorities cannot be read as PEM";
      case CURLE_SSL_CERTPROBLEM:
        return "the client's certificate and key cannot be read as PEM, or do not match";
      case CURLE_COULDNT_CONNECT:
        return "the receiver cannot be reached: " +
               std::generic_category().message(static_cast<int>(Info(CURLINFO_OS_ERRNO)));
      case CURLE_UNSUPPORTED_PROTOCOL:
        return "the receiver does not answer in HTTP/1.1; gRPC is not supported, so use the port "
               "of OTLP/HTTP, which is usually 4318";
      default:
        return fmt::format("no answer came from the receiver: {}", curl_easy_strerror(code));
    }
  }

  OtlpTarget target_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{nullptr, curl_easy_cleanup};
};

}  // namespace

Result<ExitStatus> RunSenderProcess() {
  const MessageChannel channel{Fd(kChannelFd)};
  HttpSender sender;
  while (const std::optional<std::string> message = channel.Receive()) {
    const SendRequest request = TRY(DecodeSendRequest(*message));
    // libcurl's timeout covers neither the reading of files nor a resolver that hangs.
    alarm(static_cast<unsigned>(Seconds(request.target.timeout)) + kSpareSeconds);
    const Outcome outcome = sender.Post(request);
    alarm(0);
    if (!channel.Send(EncodeOutcome(outcome))) break;
  }
  return ExitStatus::kDone;
}

}  // namespace gpuward::exporter::otlp
