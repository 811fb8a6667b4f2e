#include <utility>

#include "api/health_shapes.h"
#include "base/time/clock.h"
#include "cli/commands/commands.h"
#include "cli/commands/period.h"
#include "cli/render/report.h"
#include "cli/source/gpu_selection.h"

namespace gpuward::cli {
namespace {

constexpr std::chrono::milliseconds kPause{250};
constexpr std::size_t kMaxInAnswer = 1000;

/// Asking again and again, unlike a stream, carries on by itself when the agent is replaced.
Result<ExitStatus> Follow(const Invocation& invocation, Selection& selection, Node node,
                          std::vector<Event> events) {
  const Terminal terminal = Terminal::OfStdout();
  std::int64_t last = 0;
  const std::string since = FormatTime(node.time);
  for (bool lost = false, read = true; read; read = PauseWhileRead(kPause)) {
    for (const Event& event : std::exchange(events, {})) {
      TRY(Print(invocation.json ? api::EventJson(node, event) : ShowEvent(node, event, terminal)));
      last = event.id;
    }
    api::Parameters parameters{{"after", std::to_string(last)}};
    if (last == 0) parameters.emplace_back("since", since);
    const auto records = selection.Agent().Ask(api::kEventsRoute, selection.WithGpus(parameters));
    if (records) {
      events = records->events;
      if (!events.empty()) node = selection.Read().value_or(node);
    } else if (node.source == Source::kOnDemand) {
      node = TRY(selection.Read());
    } else if (!lost) {
      Warn("waiting for the agent: " + records.error().message);
    }
    lost = !records;
  }
  return ExitStatus::kDone;
}

}  // namespace

Result<ExitStatus> Events(const Invocation& invocation, const Period& period, bool follow) {
  api::Parameters parameters = TRY(ParametersOf(period));
  if (follow && period.since.empty()) parameters.emplace_back("limit", "10");
  Selection selection = TRY(Selection::OpenForHistory(invocation));
  const Node node = TRY(selection.Read());
  const bool has_past = node.source == Source::kAgent;
  if (!has_past) Warn("warning: no agent is running, so earlier events are not known");
  Result<wire::UsageReply> answer =
      selection.Agent().Ask(api::kEventsRoute, selection.WithGpus(parameters));
  // New events can be followed even if the stored ones cannot be read.
  if (!answer && follow && !node.agent.store_error.empty() && !api::IsNotFound(answer.error()))
    answer = wire::UsageReply();
  const wire::UsageReply records = TRY(std::move(answer));
  const std::vector<Event>& events = records.events;
  if (events.size() == kMaxInAnswer)
    Warn(fmt::format("these are the last {}; --until gives earlier ones", kMaxInAnswer));
  if (follow) return Follow(invocation, selection, node, events);
  if (invocation.json)
    return PrintAnswer(api::EventsJson(node, events, records.warning), "events", records);

  const Terminal terminal = Terminal::OfStdout();
  std::string text = Title(node, "events", terminal);
  for (const Event& event : events) text += ShowEvent(node, event, terminal);
  return PrintAnswer(events.empty() && has_past ? text + "None.\n" : text, "events", records);
}

}  // namespace gpuward::cli
