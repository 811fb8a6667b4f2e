#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/otlp_variables.h"
#include "model/otlp_headers.h"

namespace gpuward::config {
namespace {

using namespace std::chrono_literals;
using enum OtlpSignal;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kEndpoint = "OTEL_EXPORTER_OTLP_ENDPOINT";

Result<Config> LoadText(const std::string& text) {
  return Load({{"config", "/etc/site/config.yaml"}, {"node_name", "gpu01"}},
              [&](const std::string&) { return text; });
}

OtlpPlan Plan(const std::string& text, const OtelVariables& variables = {}) {
  return PlanOtlp(LoadText(text).value().policy, variables);
}

std::vector<std::string> Urls(const OtlpPlan& plan) {
  std::vector<std::string> urls;
  for (const auto& target : plan.targets) {
    if (target) urls.push_back(target->url);
  }
  return urls;
}

OtlpTarget MetricsTarget(const OtlpPlan& plan) {
  return plan.TargetOf(kMetrics).value_or(OtlpTarget());
}

TEST(Otlp, NothingIsPushedOrReportedWithoutAnEndpoint) {
  const OtlpPlan plan = Plan("otlp: {interval: 5s}", {{"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"},
                                                      {"OTEL_EXPORTER_OTLP_HEADERS", "%"},
                                                      {"OTEL_RESOURCE_ATTRIBUTES", "a"}});
  EXPECT_THAT(Urls(plan), IsEmpty());
  EXPECT_THAT(plan.warnings, IsEmpty());
}

TEST(Otlp, OnlyAGeneralEndpointGetsTheSignalsPaths) {
  EXPECT_THAT(Urls(Plan("otlp: {endpoint: 'http://[::1]:4318'}")),
              ElementsAre("http://[::1]:4318/v1/metrics", "http://[::1]:4318/v1/logs"));
  EXPECT_THAT(Urls(Plan("", {{kEndpoint, "https://a/b/"},
                             {"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "http://c"}})),
              ElementsAre("http://c", "https://a/b/v1/logs"));
}

TEST(Otlp, EachSwitchTurnsSignalsOff) {
  const std::string file = "otlp: {endpoint: 'http://a'}\n";
  EXPECT_THAT(Urls(Plan(file, {{"OTEL_SDK_DISABLED", "TRUE"}})), IsEmpty());
  EXPECT_THAT(Urls(Plan("otlp: off", {{kEndpoint, "http://a"}})), IsEmpty());
  EXPECT_THAT(Urls(Plan(file + "nodes: [{name: gpu01, otlp: false}]")), IsEmpty());
  EXPECT_THAT(Urls(Plan(file + "nodes: [{name: gpu01, otlp: {signals: logs}}]",
                        {{"OTEL_LOGS_EXPORTER", "console, OTLP"}})),
              ElementsAre("http://a/v1/logs"));
  EXPECT_THAT(Urls(Plan(file, {{"OTEL_LOGS_EXPORTER", "none"}})),
              ElementsAre("http://a/v1/metrics"));
}

TEST(Otlp, TheFilesCredentialsDoNotFollowAnotherEndpoint) {
  const std::string keys = "headers_file: h, client_certificate: /c}";
  const std::string file = "otlp: {endpoint: 'http://a', " + keys;
  EXPECT_EQ(MetricsTarget(Plan(file, {{kEndpoint, "http://a/"}})).headers_file, "/etc/site/h");
  EXPECT_EQ(MetricsTarget(Plan(file, {{kEndpoint, "http://b"}})),
            OtlpTarget("http://b/v1/metrics"));
  EXPECT_EQ(MetricsTarget(Plan("otlp: {" + keys, {{kEndpoint, "http://b"}})).client_certificate,
            "/c");
}

TEST(Otlp, VariablesOverrideTheFileAndBadOnesAreIgnoredWithAWarning) {
  const OtlpPlan plan =
      Plan("otlp: {endpoint: 'http://a', interval: 1m, compression: gzip, headers_file: h}",
           {{"OTEL_EXPORTER_OTLP_HEADERS", "a=b"},
            {"OTEL_EXPORTER_OTLP_TIMEOUT", "0"},
            {"OTEL_EXPORTER_OTLP_CERTIFICATE", "/ca"},
            {"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", "/c"},
            {"OTEL_EXPORTER_OTLP_METRICS_CLIENT_KEY", "/k"},
            {"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "Delta"},
            {"OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"},
            {"OTEL_METRIC_EXPORT_INTERVAL", "10s"}});
  EXPECT_EQ(MetricsTarget(plan),
            OtlpTarget("http://a/v1/metrics", "a: b\n", "", "/ca", "/c", "/k", 10min, true));
  EXPECT_EQ(plan.content.interval, 1min);
  EXPECT_EQ(plan.content.temporality, Temporality::kDelta);
  EXPECT_THAT(plan.warnings,
              ElementsAre(HasSubstr("COMPRESSION is ignored"), HasSubstr("milliseconds")));
}

TEST(Otlp, GrpcStopsThePushesToAVariablesEndpointAndIsIgnoredForTheFiles) {
  const OtlpPlan plan =
      Plan("otlp: {endpoint: 'http://a'}", {{"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"},
                                            {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "http://b:4317"}});
  EXPECT_THAT(Urls(plan), ElementsAre("http://a/v1/metrics"));
  EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("is ignored: gpuward does not speak grpc"),
                                         HasSubstr("from pushing: gpuward does not speak grpc")));
  EXPECT_THAT(LoadText("otlp: {protocol: grpc}").error().message, HasSubstr("no gRPC"));
}

TEST(Otlp, ABadEndpointOrHeaderStopsThePushesAndIsNotQuoted) {
  for (const auto& [name, value] : {std::pair(kEndpoint, "s3cret:4318"),
                                    {kEndpoint, "http://user:s3cret@a"},
                                    {kEndpoint, "http://a:s3cret"},
                                    {"OTEL_EXPORTER_OTLP_HEADERS", "Bearer s3cret"},
                                    {"OTEL_EXPORTER_OTLP_HEADERS", "a=s3cret%0D%0Ab: c"},
                                    {"OTEL_EXPORTER_OTLP_HEADERS", "a=s3cret%"}}) {
    const OtlpPlan plan = Plan("otlp: {endpoint: 'http://a'}", {{name, value}});
    EXPECT_THAT(Urls(plan), IsEmpty()) << value;
    EXPECT_THAT(plan.warnings, ElementsAre(AllOf(HasSubstr(name), Not(HasSubstr("s3cret")))));
  }
}

TEST(Otlp, TheConfigRefusesSecretsWithoutQuotingThem) {
  for (const char* keys : {"{headers: {Authorization: s3cret}}", "{headers: 'a=s3cret'}",
                           "{headers_file: 'a=s3cret'}", "{endpoint: 'http://a:s3cret@b'}",
                           "http://a/s3cret", "{endpoint: 'http://s3cret/v1/metrics'}"}) {
    const Result<Config> loaded = LoadText(std::string("otlp: ") + keys);
    ASSERT_FALSE(loaded) << keys;
    EXPECT_THAT(MessageWithHint(loaded.error()), Not(HasSubstr("s3cret")));
  }
}

TEST(Otlp, AFileOfHeadersTakesBothForms) {
  EXPECT_EQ(ParseHeadersFile("# a\n\n A : b=c, 5% \nd=e:f%20g,h=i\n", "file"),
            "A: b=c, 5%\nd: e:f g\nh: i\n");
  for (const char* text :
       {"", "a:", "s3cret", "a b: s3cret", "a: 's3cret'", "Content-Type: a",
        "OTEL_EXPORTER_OTLP_HEADERS=a=s3cret", "a: s3cret # b", "a: s3cret\nA=b"}) {
    const Result<std::string> lines = ParseHeadersFile(text, "file");
    ASSERT_FALSE(lines) << text;
    EXPECT_THAT(lines.error().message,
                AllOf(testing::StartsWith("file:"), Not(HasSubstr("s3cret"))));
  }
}

}  // namespace
}  // namespace gpuward::config
