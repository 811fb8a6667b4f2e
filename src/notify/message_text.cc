#include "notify/message_text.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "model/host_ranges.h"

namespace gpuward::notify {
namespace {

using enum NotificationKind;
using Group = std::vector<const Incident*>;

constexpr std::size_t kMaxParagraphs = 12;
constexpr std::size_t kMaxItemsInLine = 20;
constexpr std::size_t kMaxLineWidth = 600;

std::string Line(std::string_view text) { return TruncateToWidth(Printable(text), kMaxLineWidth); }

std::string JoinFirstItems(std::span<const std::string> items) {
  if (items.size() <= kMaxItemsInLine) return Join(items, ", ");
  return fmt::format("{} and {} more", Join(items.first(kMaxItemsInLine), ", "),
                     items.size() - kMaxItemsInLine);
}

std::string Title(const Incident& incident) {
  if (incident.node.empty()) return incident.code == kTestCode ? "Test" : "Repair";
  if (incident.state == IncidentState::kRecovered) return "Recovered";
  if (incident.kind == kRepair) {
    if (incident.code == "repaired") return "Repaired";
    return incident.code == "dry_run" ? "Dry run of a repair" : "Repair " + incident.code;
  }
  constexpr auto kTitles = NameList("GPU failed", "GPU lost", "Node failed", "Node down", "Repair",
                                    "Recovered", "Warning");
  static_assert(kTitles.size() == kEnumNames<NotificationKind>.size());
  return std::string(kTitles[static_cast<std::size_t>(incident.kind)]);
}

/// Returns text such as "GPUs 0-3 on ", for incidents of one node. It is empty if they have no GPU.
std::string NameGpus(const Group& of_node) {
  std::set<int> indices;
  std::set<std::string> names;
  for (const Incident* incident : of_node) {
    if (incident->gpu) indices.insert(*incident->gpu);
    if (!incident->gpu && !incident->uuid.empty()) names.insert(incident->uuid);
  }
  if (!indices.empty()) {
    names.insert(fmt::format("GPU{} {}", indices.size() > 1 ? "s" : "",
                             FoldNumbers(std::vector(indices.begin(), indices.end()))));
  }
  return names.empty() ? "" : Join(names, ", ") + " on ";
}

std::string HeadlineOf(const Group& group) {
  std::map<std::string, Group> by_node;
  for (const Incident* incident : group) by_node[incident->node].push_back(incident);
  std::map<std::string, std::vector<std::string>> nodes_by_gpus;
  for (const auto& [node, incidents] : by_node) nodes_by_gpus[NameGpus(incidents)].push_back(node);
  std::vector<std::string> places;
  places.reserve(nodes_by_gpus.size());
  for (const auto& [gpus, nodes] : nodes_by_gpus) places.push_back(gpus + FoldHostNames(nodes));
  const Incident& first = *group.front();
  return Line(fmt::format("{}{}{}: {}", first.simulated ? "[simulated] " : "", Title(first),
                          by_node.size() > 1 ? fmt::format(" ({} nodes)", by_node.size()) : "",
                          first.node.empty() ? "gpuward" : JoinFirstItems(places)));
}

std::string DescribeJob(const AffectedJob& job) {
  std::vector<std::string> details{job.user, job.account};
  std::erase(details, "");
  const std::string name = job.pod_namespace.empty() ? job.id : job.pod_namespace + "/" + job.id;
  return (job.kind.empty() ? "processes" : job.kind + " " + name) +
         (details.empty() ? "" : " (" + Join(details, ", ") + ")");
}

std::string JoinJobs(const std::set<std::string>& jobs) {
  return Line(JoinFirstItems(std::vector(jobs.begin(), jobs.end())));
}

std::string Paragraph(const Group& group) {
  const Incident& first = *group.front();
  const bool are_alike = std::ranges::all_of(group, [&](const Incident* each) {
    return each->message == first.message && each->action == first.action;
  });
  const std::string example =
      are_alike ? "" : fmt::format(" (for {}{})", NameGpus({&first}), Line(first.node));
  std::string text = HeadlineOf(group);
  if (first.state == IncidentState::kRecovered)
    return text + fmt::format("\nWhat has ended{}: {}", example, Line(first.message));
  text += fmt::format("\nWhat happened{}: {}", example, Line(first.message));
  std::set<std::string> jobs;
  for (const Incident* incident : group) {
    for (const AffectedJob& job : incident->jobs) jobs.insert(DescribeJob(job));
  }
  if (first.kind != kRepair) text += "\nJobs: " + (jobs.empty() ? "none" : JoinJobs(jobs));
  if (!first.action.empty()) text += fmt::format("\nWhat to do{}: {}", example, Line(first.action));
  return text;
}

}  // namespace

std::string Headline(const Incident& incident) { return HeadlineOf({&incident}); }

std::string DescribeJobs(std::span<const AffectedJob> jobs) {
  std::set<std::string> texts;
  for (const AffectedJob& job : jobs) texts.insert(DescribeJob(job));
  return JoinJobs(texts);
}

// The recoveries come last, so a recovery is left out if the same fault has come back since.
std::string DescribeIncidents(std::span<const Incident> incidents) {
  using Key = std::tuple<IncidentState, NotificationKind, std::string_view, bool, std::int64_t>;
  std::map<Key, Group> groups;
  std::set<std::tuple<std::string_view, std::string_view, bool>> later;
  for (const Incident& incident : incidents | std::views::reverse) {
    const bool is_last =
        later.emplace(incident.node, incident.subject, incident.kind == kWarning).second;
    if (incident.state != IncidentState::kRaised && !is_last) continue;
    groups[{incident.state, incident.kind, incident.code, incident.simulated,
            incident.node.empty() ? incident.id : 0}]
        .push_back(&incident);
  }
  std::vector<std::string> paragraphs;
  std::size_t left_out = 0;
  for (auto& [key, group] : groups) {
    std::ranges::reverse(group);
    // A matter of the whole fleet may explain all the rest, so it comes first.
    if (group.front()->node.empty()) {
      paragraphs.insert(paragraphs.begin(), Paragraph(group));
    } else if (paragraphs.size() < kMaxParagraphs) {
      paragraphs.push_back(Paragraph(group));
    } else {
      left_out += group.size();
    }
  }
  if (left_out > 0)
    paragraphs.push_back(fmt::format("This text leaves out {} more incidents.", left_out));
  return Join(paragraphs, "\n\n");
}

}  // namespace gpuward::notify
