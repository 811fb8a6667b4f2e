#include "notify/webhook.h"

#include <curl/curl.h>
#include <unistd.h>

#include <system_error>

#include "base/formats/text_file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "net/authorities.h"
#include "notify/delivery_process.h"

namespace gpuward::notify {
namespace {

constexpr long kTimeoutSeconds = 10;
constexpr unsigned kProcessLifetimeSeconds = 15;
constexpr std::size_t kMaxRequestBytes = std::size_t{256} << 20;

std::size_t Discard(const char*, std::size_t, std::size_t size, void*) { return size; }

/// libcurl's detailed message is not used, because it names the host.
Failure ExplainFailure(CURL* curl, CURLcode code) {
  if (code == CURLE_OPERATION_TIMEDOUT)
    return Fail(fmt::format("the target did not answer within {} s", kTimeoutSeconds));
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    return Fail("the target's certificate is not trusted",
                "install its certificate authority, or name a file that has it in SSL_CERT_FILE");
  }
  long system_code = 0;
  curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &system_code);
  return Fail("the target cannot be reached: " +
              (system_code == 0 ? curl_easy_strerror(code)
                                : std::generic_category().message(static_cast<int>(system_code))));
}

}  // namespace

Result<std::string> ReadUrlFile(const std::string& path) {
  TRY(CheckUrlFileName(path));
  std::string url(Trim(TRY(ReadTextFile(path))));
  if (const Result<> valid = CheckTargetUrl(url); !valid)
    return BadInput(path + ": " + valid.error().message, valid.error().hint);
  return url;
}

Result<> PostToWebhook(const wire::DeliveryRequest& request) {
  const TargetAddress& address = request.address;
  const std::string url = address.url.empty() ? TRY(ReadUrlFile(address.url_file)) : address.url;
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> owner(curl_easy_init(),
                                                                  curl_easy_cleanup);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"), "Expect:"),
      curl_slist_free_all);
  CURL* curl = owner.get();
  if (!curl) return Fail("libcurl cannot be started");
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, kTimeoutSeconds);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, fmt::format("gpuward/{}", Version()).c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Discard);
  if (const std::string file = net::FindAuthorities(request.sysroot); !file.empty())
    curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK)
    return ExplainFailure(curl, code);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (status / 100 == 2) return {};
  return Fail(fmt::format("the target answered with the HTTP status {}", status),
              status / 100 == 3 ? "redirects are not followed, so use the final URL" : "");
}

Result<ExitStatus> RunDeliveryProcess() {
  // The parent waits for this process to end, and reading the URL's file has no timeout.
  alarm(kProcessLifetimeSeconds);
  const std::string request = TRY(ReadAll(STDIN_FILENO, kMaxRequestBytes, "the notification"));
  const Result<> posted =
      PostToWebhook(TRY(wire::DecodeNotifyRecord<wire::DeliveryRequest>(request)));
  TRY(WriteAll(STDOUT_FILENO,
               posted ? std::string(kDeliveredReply) : MessageWithHint(posted.error())));
  return ExitStatus::kDone;
}

}  // namespace gpuward::notify
