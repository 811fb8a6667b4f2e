#include "config/otlp_variables.h"

#include <unistd.h>

#include <cstdlib>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "config/otlp_section.h"
#include "model/otlp_headers.h"

namespace gpuward::config {
namespace {

/// A variable's name and value.
using Variable = OtelVariables::value_type;

constexpr std::string_view kStopsPushes = "keeps the agent from pushing";
constexpr std::string_view kIgnored = "is ignored";

/// Puts the signal's path between the URL's own path and its query.
std::string WithSignalPath(std::string_view base, OtlpSignal signal) {
  const std::size_t query = std::min(base.find_first_of("?#"), base.size());
  const std::string_view path = base.substr(0, query);
  return fmt::format("{}{}v1/{}{}", path, path.ends_with('/') ? "" : "/", EnumName(signal),
                     base.substr(query));
}

class Planner {
 public:
  Planner(OtlpSettings settings, const OtelVariables& variables)
      : settings_(std::move(settings)), variables_(variables) {}

  OtlpPlan Plan() && {
    const Variable* disabled = Find("OTEL_SDK_DISABLED");
    if (disabled != nullptr && Lower(disabled->second) == "true") return {};
    for (const OtlpSignal signal : settings_.signals)
      plan_.targets.at(static_cast<std::size_t>(signal)) = TargetOf(signal);
    if (!plan_.targets[0] && !plan_.targets[1]) return std::move(plan_);
    ReadWord(disabled, NameList("false", "true"));
    ReadContent();
    return std::move(plan_);
  }

 private:
  const Variable* Find(std::string_view name) const {
    const auto found = variables_.find(name);
    return found == variables_.end() ? nullptr : &*found;
  }

  const Variable* FindOwn(OtlpSignal signal, std::string_view option) const {
    return Find(fmt::format("OTEL_EXPORTER_OTLP_{}_{}", Upper(EnumName(signal)), option));
  }

  /// Returns the signal's own variable for the option, or else the one for all signals.
  const Variable* Find(OtlpSignal signal, std::string_view option) const {
    const Variable* own = FindOwn(signal, option);
    return own ? own : Find(fmt::format("OTEL_EXPORTER_OTLP_{}", option));
  }

  /// A warning never quotes a value, because every user can read an agent's warnings.
  void Warn(const Variable& variable, std::string_view outcome, std::string_view cause) {
    std::string warning = fmt::format("{} {}: {}", variable.first, outcome, cause);
    if (std::ranges::count(plan_.warnings, warning) == 0)
      plan_.warnings.push_back(std::move(warning));
  }

  std::nullopt_t Refuse(const Variable& variable, std::string_view cause) {
    Warn(variable, kStopsPushes, cause);
    return std::nullopt;
  }

  std::optional<std::size_t> ReadWord(const Variable* variable,
                                      std::span<const std::string_view> words) {
    if (!variable) return std::nullopt;
    const auto word = std::ranges::find(words, Lower(variable->second));
    if (word != words.end()) return word - words.begin();
    Warn(*variable, kIgnored, "the valid values are " + Join(words, ", "));
    return std::nullopt;
  }

  void ReadTime(const Variable* variable, std::chrono::milliseconds max,
                std::chrono::nanoseconds& time) {
    if (!variable) return;
    const std::chrono::milliseconds given(ParseInteger(variable->second).value_or(-1));
    if (given.count() == 0 && variable->first.ends_with("TIMEOUT")) {
      time = max;  // The specification makes 0 mean no limit.
    } else if (given >= kMinOtlpTime && given <= max) {
      time = given;
    } else {
      Warn(*variable, kIgnored,
           fmt::format("it must be a number of milliseconds from {} to {}", kMinOtlpTime.count(),
                       max.count()));
    }
  }

  bool UsesOtlp(OtlpSignal signal) const {
    const Variable* exporters = Find(fmt::format("OTEL_{}_EXPORTER", Upper(EnumName(signal))));
    return exporters == nullptr ||
           std::ranges::any_of(Split(exporters->second, ','),
                               [](std::string_view name) { return Lower(Trim(name)) == "otlp"; });
  }

  /// Returns false if a variable names the endpoint, and that endpoint speaks another protocol.
  bool CheckProtocol(OtlpSignal signal) {
    constexpr auto kProtocols = NameList("http/protobuf", "http/json", "grpc");
    const Variable* protocol = Find(signal, "PROTOCOL");
    const std::size_t asked = ReadWord(protocol, kProtocols).value_or(0);
    if (asked == 0) return true;
    const bool uses_file = Find(signal, "ENDPOINT") == nullptr;
    Warn(*protocol, uses_file ? kIgnored : kStopsPushes,
         fmt::format("gpuward does not speak {}; {}", kProtocols.at(asked), kOtlpProtocolHint));
    return uses_file;
  }

  /// Returns the file's target with the URL that a variable has given.
  std::optional<OtlpTarget> TargetAt(const Variable& endpoint, OtlpSignal signal) {
    if (const Result<> valid = CheckOtlpEndpoint(endpoint.second); !valid)
      return Refuse(endpoint, MessageWithHint(valid.error()));
    OtlpTarget target = settings_.target;
    target.url =
        FindOwn(signal, "ENDPOINT") ? endpoint.second : WithSignalPath(endpoint.second, signal);
    // The file's credentials are meant for the file's own endpoint, if it has one.
    const std::string& file_url = settings_.target.url;
    if (!file_url.empty() && target.url != WithSignalPath(file_url, signal))
      target.headers_file = target.client_certificate = target.client_key = "";
    return target;
  }

  std::optional<OtlpTarget> TargetOf(OtlpSignal signal) {
    if (!UsesOtlp(signal)) return std::nullopt;
    std::optional<OtlpTarget> target;
    if (const Variable* endpoint = Find(signal, "ENDPOINT")) {
      target = TargetAt(*endpoint, signal);
    } else if (!settings_.target.url.empty()) {
      target = settings_.target;
      target->url = WithSignalPath(target->url, signal);
    }
    if (!target || !CheckProtocol(signal)) return std::nullopt;
    if (const Variable* headers = Find(signal, "HEADERS")) {
      const Result<std::string> lines = ParseHeadersVariable(headers->second);
      if (!lines) return Refuse(*headers, MessageWithHint(lines.error()));
      target->headers = *lines;
      target->headers_file.clear();
    }
    for (const auto& [option, path] : {std::pair("CERTIFICATE", &target->ca_file),
                                       {"CLIENT_CERTIFICATE", &target->client_certificate},
                                       {"CLIENT_KEY", &target->client_key}}) {
      if (const Variable* variable = Find(signal, option)) *path = variable->second;
    }
    ReadTime(Find(signal, "TIMEOUT"), kMaxOtlpTimeout, target->timeout);
    if (const auto word = ReadWord(Find(signal, "COMPRESSION"), NameList("none", "gzip")))
      target->gzip = word == 1;
    return target;
  }

  void ReadContent() {
    OtlpContent& content = plan_.content = settings_.content;
    ReadTime(Find("OTEL_METRIC_EXPORT_INTERVAL"), kMaxOtlpInterval, content.interval);
    // "lowmemory" leaves counters that are observed, as all of these are, cumulative.
    if (const auto word = ReadWord(FindOwn(OtlpSignal::kMetrics, "TEMPORALITY_PREFERENCE"),
                                   NameList("cumulative", "delta", "lowmemory")))
      content.temporality = word == 1 ? Temporality::kDelta : Temporality::kCumulative;
    std::vector<Attribute>& attributes = content.resource_attributes;
    if (const Variable* variable = Find("OTEL_RESOURCE_ATTRIBUTES")) {
      if (const auto pairs = ParseOtelPairs(variable->second)) {
        attributes.insert(attributes.end(), pairs->begin(), pairs->end());
      } else {
        Warn(*variable, kIgnored, MessageWithHint(pairs.error()));
      }
    }
    if (const Variable* name = Find("OTEL_SERVICE_NAME"))
      attributes.push_back({"service.name", name->second});
  }

  OtlpSettings settings_;
  const OtelVariables& variables_;
  OtlpPlan plan_;
};

}  // namespace

OtelVariables TakeOtelVariables() {
  OtelVariables variables;
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (!name.starts_with(kOtelVariablePrefix) || name == text) continue;
    const std::string value(Trim(text.substr(name.size() + 1)));
    const bool is_path = name.ends_with("_CERTIFICATE") || name.ends_with("_CLIENT_KEY");
    if (!value.empty()) variables.emplace(name, is_path ? AbsolutePath(value) : value);
  }
  for (const auto& [name, value] : variables) {
    if (name.ends_with("_HEADERS")) unsetenv(name.c_str());
  }
  return variables;
}

OtlpPlan PlanOtlp(const NodePolicy& policy, const OtelVariables& variables) {
  return Planner(policy.otlp ? *policy.otlp : OtlpSettings(), variables).Plan();
}

std::string DescribeOtlpTarget(const OtlpPlan& plan, OtlpSignal signal) {
  const std::optional<OtlpTarget>& target = plan.TargetOf(signal);
  if (!target) return {};
  const std::string& url = target->url;
  std::string text = fmt::format("{} to {}", EnumName(signal),
                                 url.substr(0, url.find_first_of("/?#", url.find("://") + 3)));
  if (signal == OtlpSignal::kMetrics)
    text += fmt::format(" every {}s", Seconds(plan.content.interval));
  if (!target->headers.empty()) text += " with headers from the environment";
  if (!target->headers_file.empty()) text += " with headers from " + target->headers_file;
  return text;
}

}  // namespace gpuward::config
