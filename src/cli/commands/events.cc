#include <algorithm>
#include <map>
#include <utility>

#include "api/health_documents.h"
#include "cli/commands/commands.h"
#include "cli/commands/period.h"
#include "cli/render/report.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;

/// Reads the events of all nodes of a source, and remembers how far each node has been read.
class EventReader {
 public:
  EventReader(NodeSource& source, std::size_t nodes, api::QueryParameters period, bool json)
      : source_(source), cursors_(nodes), period_(std::move(period)), json_(json) {}

  Result<ExitStatus> PrintOnce() {
    const std::vector<NodeResult> results = Read(false);
    const bool failed =
        std::ranges::any_of(results, [](const NodeResult& r) { return r.error.has_value(); });
    const Node& first = cursors_.front().node;
    std::string text = TakeLines(false);
    // An agent on demand knows no earlier events, so it cannot say that there were none.
    if (text.empty() && !failed && (source_.IsFleet() || first.source == SnapshotOrigin::kAgent))
      text = "None.\n";
    if (!source_.IsFleet() && !failed)
      text.insert(0, ReportTitle(first, "events", Terminal::OfStdout()));
    ExitStatus status = TRY(source_.PrintResults(results, text));
    for (const EventCursor& cursor : cursors_) {
      if (cursor.as_of) Warn(DescribeStoredAnswer(cursor.node.name, *cursor.as_of));
      if (cursor.store_error.empty()) continue;
      Warn(Prefix(cursor, ": ") + DescribeIncomplete("events", cursor.store_error));
      status = ExitStatus::kFailed;
    }
    return status;
  }

  /// Polling, unlike a stream, carries on by itself when an agent is replaced.
  Result<ExitStatus> Follow() {
    std::vector<bool> unreachable(cursors_.size());
    do {
      for (std::size_t i = 0; const auto& [node, error, json] : Read(true)) {
        if (error && !source_.IsFleet() && error->code != ErrorCode::kUnreachable)
          return Failure(*error);
        const bool is_away = error || cursors_[i].as_of;
        if (is_away && !unreachable[i])
          Warn(fmt::format("waiting for {}: {}", node,
                           error ? error->message : "it cannot be reached"));
        unreachable[i++] = is_away;
      }
      TRY(Print(TakeLines(json_)));
    } while (SleepWhileStdoutIsOpen(source_.IsFleet() ? 1000ms : 250ms));
    return ExitStatus::kDone;
  }

 private:
  std::vector<NodeResult> Read(bool follow) {
    const auto visit = [&](NodeClient& client, std::size_t position) -> Result<NodeResult> {
      EventCursor& cursor = cursors_[position];
      TRY(client.ReadEvents(period_, follow, cursor));
      if (!cursor.events.empty()) cursor.last_id = cursor.events.back().id;
      NodeResult result{cursor.node.name};
      if (json_ && !follow)
        result.json = api::EventsJson(cursor.node, cursor.events, cursor.store_error, cursor.as_of);
      return result;
    };
    return source_.ForEachNode(visit, follow);
  }

  std::string Prefix(const EventCursor& cursor, const char* separator) const {
    return source_.IsFleet() ? cursor.node.name + separator : "";
  }

  /// Returns a line for each event that was read since the last call. A fleet's events are merged
  /// by time, and this node's stay in the order in which they were recorded.
  std::string TakeLines(bool json) {
    const Terminal terminal = Terminal::OfStdout();
    std::multimap<WallTime, std::string> lines;
    for (EventCursor& cursor : cursors_) {
      for (const Event& event : std::exchange(cursor.events, {})) {
        lines.emplace(source_.IsFleet() ? event.reason.since : WallTime(),
                      json ? api::EventJson(cursor.node, event)
                           : Prefix(cursor, "  ") + ShowEvent(cursor.node, event, terminal));
      }
    }
    std::string text;
    for (const auto& [time, line] : lines) text += line;
    return text;
  }

  NodeSource& source_;
  std::vector<EventCursor> cursors_;
  api::QueryParameters period_;
  bool json_;
};

}  // namespace

Result<ExitStatus> Events(NodeSource& source, const CommonOptions& common,
                          const PeriodOptions& period, bool follow) {
  api::QueryParameters parameters = TRY(ParametersOf(period));
  if (follow && period.since.empty()) parameters.emplace_back("limit", "10");
  EventReader reader(source, TRY(source.SelectNodes()), std::move(parameters), common.json);
  return follow ? reader.Follow() : reader.PrintOnce();
}

}  // namespace gpuward::cli
