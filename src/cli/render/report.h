// Summaries, jobs and events as people read them.
#pragma once

#include <string>

#include "cli/render/terminal.h"
#include "model/node.h"
#include "usage/job.h"
#include "wire/records/records.h"

namespace gpuward::cli {

/// A bold line that says what is reported on, and whether it is simulated.
std::string Title(const Node& node, std::string_view what, const Terminal& terminal);

/// "2026-12-25 14:20:00 to 14:30:00 (10m 00s)".
std::string ShowSpan(const UsageSummary& summary);

/// The table, with all that qualifies it. With `held` it gives the GPU-hours.
std::string ShowSummary(const UsageSummary& summary, bool held, const Terminal& terminal);

std::string JobReport(const Node& node, const Job& job, const Terminal& terminal);

std::string ShowEvent(const Event& event, const Terminal& terminal);
/// With the number that the GPU has now, which is what a command that is typed next will mean.
std::string ShowEvent(const Node& node, Event event, const Terminal& terminal);

/// Prints the answer to a query. One for which the stored `what` could not all be read is shown,
/// but is no success.
Result<ExitStatus> PrintAnswer(const std::string& text, std::string_view what,
                               const wire::UsageReply& records);

/// Prints the outcome of a change. One that could not be stored is shown, but is no success.
Result<ExitStatus> Acknowledge(const std::string& text, const wire::UsageReply& records);

}  // namespace gpuward::cli
