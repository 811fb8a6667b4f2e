#include "api/response.h"

#include <algorithm>

namespace gpuward::api {
namespace {

constexpr std::string_view kNeverCache = "Cache-Control: no-store\r\n";

}  // namespace

net::HttpResponse TextResponse(std::string text) {
  return {.content_type = "text/plain; charset=utf-8",
          .body = std::make_shared<std::string>(std::move(text))};
}

net::HttpResponse JsonResponse(std::string document) {
  return {200, "application/json", kNeverCache, std::make_shared<std::string>(std::move(document))};
}

net::HttpResponse EncodedResponse(std::string bytes) {
  return {200, kRecordsType, kNeverCache, std::make_shared<std::string>(std::move(bytes))};
}

net::HttpResponse ProblemResponse(const Error& error,
                                  const std::function<void(JsonWriter&)>& write_more_fields) {
  net::HttpResponse response = ProblemResponse(HttpStatusOf(error.code), EnumName(error.code),
                                               MessageWithHint(error), write_more_fields);
  if (response.status == 401) response.headers = "WWW-Authenticate: Bearer\r\n";
  if (error.code == ErrorCode::kTooManyFailures) response.headers = "Retry-After: 6\r\n";
  return response;
}

net::HttpResponse ProblemResponse(int status, std::string_view code, std::string_view detail,
                                  const std::function<void(JsonWriter&)>& write_more_fields) {
  std::string title(code);
  std::ranges::replace(title, '_', ' ');
  std::string body = JsonObject([&](JsonWriter& json) {
    json.Field("type", "urn:gpuward:problem:" + std::string(code));
    json.Field("title", title);
    json.Field("status", status);
    json.Field("code", code);
    json.Field("detail", detail);
    if (write_more_fields) write_more_fields(json);
  });
  return {status, "application/problem+json", kNeverCache,
          std::make_shared<std::string>(std::move(body))};
}

net::HttpResponse ResponseOrProblem(Result<net::HttpResponse> result) {
  return result ? *std::move(result) : ProblemResponse(result.error());
}

}  // namespace gpuward::api
