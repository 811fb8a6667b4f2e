#include "api/router.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "api/client.h"
#include "api/response.h"

namespace gpuward::api {
namespace {

struct Row {
  Route route;
};

/// The handler answers with the row that matched, the path's variable and the parameter `gpu`.
net::HttpResponse Send(std::string_view method, std::string_view path,
                       std::string_view query = {}) {
  static const Router router(std::to_array<Row>({
      {{"GET", "/nodes"}},
      {{"GET", "/nodes/{node}"}},
      {{"DELETE", "/nodes/{node}"}},
      {{"POST", "/nodes/{node}/reset", "gpu"}},
  }));
  return router.Dispatch({method, path, query}, [](const Router::Match& match) {
    if (!match.parameters) return ProblemResponse(match.parameters.error());
    return TextResponse(fmt::format("{} {} {}", match.row, match.path_value,
                                    match.parameters->Text("gpu").value_or("")));
  });
}

ErrorCode CodeIn(const net::HttpResponse& response) {
  return ErrorFromProblem({response.status, *response.body}).code;
}

TEST(Router, MatchesTheMethodAndTheWholePath) {
  EXPECT_EQ(*Send("GET", "/nodes").body, "0  ");
  EXPECT_EQ(*Send("GET", "/nodes/a").body, "1 a ");
  EXPECT_EQ(*Send("DELETE", "/nodes/a").body, "2 a ");
  EXPECT_EQ(*Send("POST", "/nodes/a/reset", "gpu=1&gpu=2").body, "3 a 1,2");
}

TEST(Router, AVariableIsExactlyOneSegment) {
  for (const char* path : {"/nodes/", "/nodes//reset", "/nodes/a/b/reset", "/nodes/a/", "/node"}) {
    const net::HttpResponse response = Send("POST", path);
    EXPECT_EQ(response.status, 404) << path;
    EXPECT_EQ(CodeIn(response), ErrorCode::kUnknownRoute) << path;
  }
}

TEST(Router, AWrongMethodIsToldTheAllowedMethods) {
  const net::HttpResponse response = Send("POST", "/nodes/a");
  EXPECT_EQ(response.status, 405);
  EXPECT_EQ(response.headers, "Allow: GET, HEAD, DELETE\r\n");
  EXPECT_EQ(Send("GET", "/nodes/a/reset").headers, "Allow: POST\r\n");
}

TEST(Router, AnUnknownParameterIsAnErrorExceptOnAGetThatAcceptsNone) {
  EXPECT_EQ(CodeIn(Send("POST", "/nodes/a/reset", "force=1")), ErrorCode::kUnknownParameter);
  EXPECT_EQ(CodeIn(Send("DELETE", "/nodes/a", "force=1")), ErrorCode::kUnknownParameter);
  EXPECT_EQ(Send("GET", "/nodes", "force=1").status, 200);
}

TEST(ProblemResponse, IsAnRfc9457DocumentWithACode) {
  const net::HttpResponse response = ProblemResponse({ErrorCode::kUnknownGpu, "no \"9\""});
  EXPECT_EQ(response.content_type, "application/problem+json");
  EXPECT_EQ(*response.body,
            R"({"type":"urn:gpuward:problem:unknown_gpu","title":"unknown gpu","status":404,)"
            R"("code":"unknown_gpu","detail":"no \"9\""})"
            "\n");
}

TEST(ProblemResponse, HasTheHeaderThatItsStatusNeeds) {
  for (const auto code : {ErrorCode::kNoToken, ErrorCode::kBadToken, ErrorCode::kTokenExpired})
    EXPECT_EQ(ProblemResponse({code}).headers, "WWW-Authenticate: Bearer\r\n");
  EXPECT_EQ(ProblemResponse({ErrorCode::kTooManyFailures}).headers, "Retry-After: 6\r\n");
}

}  // namespace
}  // namespace gpuward::api
