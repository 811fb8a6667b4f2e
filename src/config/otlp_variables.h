// Combines OpenTelemetry's environment variables with the config file's `otlp` section. `Load` does
// not read these variables, because they are often meant for another program. For the same reason,
// a wrong variable gives a warning and never an error.
#pragma once

#include <map>

#include "config/config.h"
#include "model/otlp.h"

namespace gpuward::config {

/// The variables whose names start with "OTEL_", by name. None has an empty value.
using OtelVariables = std::map<std::string, std::string, std::less<>>;

/// Reads the variables, and makes their paths absolute. It removes the variables that hold headers
/// from the environment, so that no child process inherits them. Call it before any thread starts.
OtelVariables TakeOtelVariables();

/// A variable overrides the file. Without an endpoint in either of them, the plan is empty.
OtlpPlan PlanOtlp(const NodePolicy& policy, const OtelVariables& variables);

/// Returns a phrase such as "metrics to https://example.org:4318 every 10s". It leaves out the
/// URL's path and query, which some services use for a token.
std::string DescribeOtlpTarget(const OtlpPlan& plan, OtlpSignal signal);

}  // namespace gpuward::config
