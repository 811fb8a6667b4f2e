// Builds HTTP responses: documents, and the problem documents that report errors. These functions
// may be called on any thread.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/formats/json_writer.h"
#include "net/http/message.h"

namespace gpuward::api {

/// The media type of gpuward's binary records. gpuward's own programs ask for it in place of JSON.
inline constexpr std::string_view kRecordsType = "application/vnd.gpuward.records";

net::HttpResponse TextResponse(std::string text);
net::HttpResponse JsonResponse(std::string document);
/// Returns a response of the type `kRecordsType`.
net::HttpResponse EncodedResponse(std::string bytes);

/// Returns an RFC 9457 problem document, with the status and the headers that the error's code
/// calls for. `write_more_fields` can add fields to the document.
net::HttpResponse ProblemResponse(const Error& error,
                                  const std::function<void(JsonWriter&)>& write_more_fields = {});

/// Returns a problem document whose status is chosen by the caller, and not by the code.
net::HttpResponse ProblemResponse(int status, std::string_view code, std::string_view detail,
                                  const std::function<void(JsonWriter&)>& write_more_fields = {});

/// Returns the result's response, or the problem document for its error.
net::HttpResponse ResponseOrProblem(Result<net::HttpResponse> result);

/// Returns a JSON document that is one object, whose fields `write_fields` writes.
template <std::invocable<JsonWriter&> WriteFields>
std::string JsonObject(WriteFields write_fields) {
  JsonWriter json;
  json.Object([&] { write_fields(json); });
  return std::move(json).Finish();
}

}  // namespace gpuward::api
