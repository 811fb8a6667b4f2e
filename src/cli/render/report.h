// Renders summaries of use, jobs and events for people to read.
#pragma once

#include <string>

#include "cli/render/terminal.h"
#include "model/node.h"
#include "usage/job_overview.h"

namespace gpuward::cli {

/// Returns a bold line with the node's name, `what`, and whether the node is simulated.
std::string ReportTitle(const Node& node, std::string_view what, const Terminal& terminal);
std::string ReportTitle(std::string_view subject, std::string_view what, bool simulated,
                        const Terminal& terminal);

/// Returns the name of the job's user, or else the user's number, or else an empty string.
std::string ShowUser(const JobOverview& job);

/// Returns text such as "2026-12-25 14:20:00 to 14:30:00 (10m 00s)".
std::string ShowSpan(const UsageSummary& summary);

/// Returns the table of devices, followed by the totals, notes and faults.
std::string ShowSummary(const UsageSummary& summary, bool with_gpu_hours, const Terminal& terminal);

std::string JobReport(const Node& node, const Job& job, const Terminal& terminal);
std::string FleetJobReport(const FleetJob& job, const Terminal& terminal);

std::string ShowEvent(const Event& event, const Terminal& terminal, std::string_view prefix = {});
/// Shows the GPU's current index instead of the recorded one, because the user's next command will
/// use the current index.
std::string ShowEvent(const Node& node, const Event& event, const Terminal& terminal);

/// Returns the message for an answer whose stored `what`, such as "events", could not all be read.
std::string DescribeIncomplete(std::string_view what, std::string_view store_error);

/// Returns the message for an answer that came from the server, because the node cannot be reached.
std::string DescribeStoredAnswer(std::string_view node, WallTime as_of);

/// Prints the answer to a query. If there is a `store_error`, it then fails, because the answer is
/// incomplete.
Result<ExitStatus> PrintQueryResult(const std::string& text, std::string_view what,
                                    const std::string& store_error);

/// Prints the outcome of a change. If there is a `store_error`, it then fails, because the agent
/// could not store the change.
Result<ExitStatus> PrintChange(const std::string& text, const std::string& store_error);

}  // namespace gpuward::cli
