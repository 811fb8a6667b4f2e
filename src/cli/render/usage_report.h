// Renders the report of `gpuward usage` for people to read.
#pragma once

#include <string>

#include "cli/render/terminal.h"
#include "usage/usage_report.h"

namespace gpuward::cli {

/// Returns text such as "2026-12-01 to 2026-12-31". Both days are included.
std::string ShowDays(const UsageQuery& query);

/// `subject` names the nodes that the report is about.
std::string ShowUsageReport(const UsageReport& report, std::string_view subject,
                            const Terminal& terminal);

}  // namespace gpuward::cli
