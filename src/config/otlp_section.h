// Reads the config file's `otlp` section.
#pragma once

#include "base/formats/document_value.h"
#include "config/config.h"
#include "model/otlp.h"

namespace gpuward::config {

inline constexpr std::chrono::milliseconds kMinOtlpTime{100};
inline constexpr std::chrono::hours kMaxOtlpInterval{1};
inline constexpr std::chrono::minutes kMaxOtlpTimeout{10};
inline constexpr const char* kOtlpProtocolHint =
    "it always uses http/protobuf, which a collector usually takes on port 4318";

struct OtlpSettings {
  /// The signals to push. `otlp: off` makes this empty, and the variables then push nothing either.
  std::vector<OtlpSignal> signals = {OtlpSignal::kMetrics, OtlpSignal::kLogs};
  OtlpTarget target = {};  ///< Its URL lacks a signal's path, and is empty if the file has none.
  OtlpContent content = {};
};

/// Changes only the settings that the section has. It opens none of the files that it names, which
/// most users of the config may not read.
Result<> ApplyOtlp(const DocumentValue& section, NodePolicy& policy);

/// Checks the URL of a receiver. An error holds no part of the URL.
Result<> CheckOtlpEndpoint(std::string_view url);

}  // namespace gpuward::config
