#include "config/otlp_section.h"

#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "config/config_file.h"
#include "model/notification_target.h"

namespace gpuward::config {
namespace {

constexpr const char* kHeadersHint =
    "put them in a file that others cannot read, and name that in headers_file";

Result<std::string> ReadEndpoint(const DocumentValue& value) {
  std::string url = TRY(value.Text());
  if (const Result<> valid = CheckOtlpEndpoint(url); !valid)
    return value.Reject(valid.error().message, valid.error().hint);
  if (url.ends_with("/v1/metrics") || url.ends_with("/v1/logs")) {
    return value.Reject("gpuward itself adds /v1/metrics and /v1/logs to this URL",
                        "leave out that part");
  }
  return url;
}

Result<std::string> ReadPath(const DocumentValue& value) {
  const std::string path = TRY(value.Text());
  // Warnings name the file, so a secret that was written in its place must stop here.
  if (path.find_first_of(":=\n") != std::string::npos)
    return value.Reject("this must be the name of a file, and not the file's content");
  return path.starts_with('/') ? path : DirectoryOf(*value.file) + "/" + path;
}

Result<std::chrono::nanoseconds> ReadTime(const DocumentValue& value, std::chrono::nanoseconds max,
                                          std::string_view max_text) {
  const std::chrono::nanoseconds time = TRY(ParseValue(value, ParseDuration));
  if (time >= kMinOtlpTime && time <= max) return time;
  return value.Reject(fmt::format("this time must be from 100ms to {}", max_text),
                      "the default is 10s");
}

Result<> ApplyToTarget(const DocumentValue& value, OtlpTarget& target) {
  const std::string& key = value.key;
  if (key == "endpoint") target.url = TRY(ReadEndpoint(value));
  if (key == "headers_file") target.headers_file = TRY(ReadPath(value));
  if (key == "ca_file") target.ca_file = TRY(ReadPath(value));
  if (key == "client_certificate") target.client_certificate = TRY(ReadPath(value));
  if (key == "client_key") target.client_key = TRY(ReadPath(value));
  if (key == "timeout") target.timeout = TRY(ReadTime(value, kMaxOtlpTimeout, "10m"));
  if (key == "compression") target.gzip = TRY(value.OneOf(NameList("none", "gzip"))) == 1;
  return {};
}

Result<> ApplyToContent(const DocumentValue& value, OtlpContent& content) {
  const std::string& key = value.key;
  if (key == "interval") content.interval = TRY(ReadTime(value, kMaxOtlpInterval, "1h"));
  if (key == "temporality") content.temporality = TRY(ReadWord<Temporality>(value));
  if (key == "gpuward_metrics") content.gpuward_metrics = TRY(value.Boolean());
  if (key != "resource_attributes") return {};
  if (value.kind != DocumentValue::Kind::kMap)
    return value.Reject("this must be a map", "write it like {k8s.cluster.name: training}");
  TRY(value.CheckNoDuplicateKeys());
  for (const DocumentValue& attribute : value.children) {
    if (attribute.key.empty()) return value.Reject("an attribute has no name");
    content.resource_attributes.push_back({attribute.key, TRY(attribute.Text())});
  }
  return {};
}

Result<> ApplyKeys(const DocumentValue& section, OtlpSettings& settings) {
  if (const DocumentValue* headers = section.Find("headers"))
    return headers->Reject("headers are secrets, so the config file may not hold them",
                           kHeadersHint);
  if (const DocumentValue* protocol = section.Find("protocol"))
    return protocol->Reject("gpuward has no choice of protocol, and no gRPC", kOtlpProtocolHint);
  TRY(section.AllowOnly({"endpoint", "interval", "signals", "headers_file", "ca_file",
                         "client_certificate", "client_key", "timeout", "compression",
                         "temporality", "gpuward_metrics", "resource_attributes"}));
  for (const DocumentValue& value : section.children) {
    if (value.key == "signals") settings.signals = TRY(ReadWords<OtlpSignal>(value));
    TRY(ApplyToTarget(value, settings.target));
    TRY(ApplyToContent(value, settings.content));
  }
  return {};
}

}  // namespace

Result<> ApplyOtlp(const DocumentValue& section, NodePolicy& policy) {
  // After `otlp: off`, a node's entry starts again from the defaults.
  OtlpSettings settings =
      policy.otlp != nullptr && !policy.otlp->signals.empty() ? *policy.otlp : OtlpSettings();
  if (section.kind != DocumentValue::Kind::kText) {
    TRY(ApplyKeys(section, settings));
  } else if (section.Boolean().value_or(true)) {
    return section.Reject("this must be a map, or off",
                          "write it like {endpoint: \"http://collector.example.org:4318\"}");
  } else {
    settings.signals.clear();
  }
  policy.otlp = std::make_shared<OtlpSettings>(std::move(settings));
  return {};
}

Result<> CheckOtlpEndpoint(std::string_view url) {
  TRY(CheckTargetUrl(url));
  const std::string_view rest = url.substr(url.find("://") + 3);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  if (authority.contains('@')) {
    return BadInput("the URL may hold no user or password",
                    "send them in the header Authorization, which is kept secret");
  }
  const std::size_t colon =
      authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  if (colon == std::string_view::npos) return {};
  const std::int64_t port = ParseInteger(authority.substr(colon + 1)).value_or(0);
  if (port >= 1 && port <= UINT16_MAX) return {};
  return BadInput("the URL's port is not a number from 1 to 65535",
                  "put an IPv6 address in brackets");
}

}  // namespace gpuward::config
