#include "cli/source/fleet/fan_out.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "api/fleet_shapes.h"
#include "base/formats/json_writer.h"
#include "base/text/strings.h"
#include "cli/render/terminal.h"
#include "model/host_list.h"

namespace gpuward::cli::fleet {
namespace {

constexpr std::size_t kMaxAtOnce = 32;

}  // namespace

Result<std::vector<std::string>> NodesIn(FleetClient& client,
                                         const std::vector<std::string>& lists) {
  const auto hosts = HostList::Parse(Join(lists, ","));
  if (!hosts)
    return BadInput("the host list: " + hosts.error().message,
                    "write it like gpu[01-16],gpu20, or all");
  std::vector<std::string> names = hosts->Names();
  const std::string globs = Join(hosts->Globs(), ",");
  const auto found =
      TRY(client.Ask("GET", api::kNodesRoute, {{"node", globs.empty() ? names.front() : globs}}))
          .nodes;
  if (globs.empty()) return names;
  if (found.empty()) return Fail("no node matches " + Quoted(globs), "`gpuward nodes` lists them");
  const std::set named(names.begin(), names.end());
  for (const NodeView& node : found) {
    if (!named.contains(node.name) && !named.contains(std::string(ShortHostName(node.name))))
      names.push_back(node.name);
  }
  return names;
}

std::vector<Part> FanOut(FleetClient& client, const std::vector<std::string>& nodes, bool quiet,
                         const std::function<Result<Part>(FleetClient&, std::size_t)>& each) {
  std::vector<Part> parts(nodes.size());
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t done = 0;
  std::size_t failed = 0;
  const bool shown = !quiet && isatty(STDERR_FILENO) == 1;
  const auto show = [&] {
    if (shown)
      fmt::print(stderr, "\r{} of {} nodes{}", done, nodes.size(),
                 failed > 0 ? fmt::format(", {} failed", failed) : "");
  };
  const auto work = [&](FleetClient& own) {
    for (std::size_t i = next++; i < nodes.size(); i = next++) {
      Result<Part> part = each(own, i);
      parts[i] = part ? *std::move(part) : Part{nodes[i], part.error()};
      const std::scoped_lock lock(mutex);
      ++done;
      failed += static_cast<std::size_t>(parts[i].error.has_value());
      show();
    }
  };
  show();
  {
    std::vector<std::jthread> helpers(std::min(nodes.size(), kMaxAtOnce) - 1);
    for (std::jthread& helper : helpers)
      helper = std::jthread([&work, own = client]() mutable { work(own); });
    work(client);
  }
  if (shown) fmt::print(stderr, "\r{:40}\r", "");
  return parts;
}

Result<ExitStatus> Report(const std::vector<Part>& parts, bool json, const std::string& text) {
  std::vector<std::string_view> documents;
  std::vector<const Part*> failed;
  for (const Part& part : parts)
    part.error ? failed.push_back(&part) : documents.push_back(Trim(part.json));
  JsonWriter writer;
  writer.Object([&] {
    writer.Key("nodes").Array(documents,
                              [&](std::string_view document) { writer.Verbatim(document); });
    writer.Key("errors").Objects(failed, [&](const Part* part) {
      writer.Field("node", part->node);
      writer.Field("code", Word(part->error->code));
      writer.Field("message", OneLine(*part->error));
      if (!part->json.empty()) writer.Key("command").Verbatim(Trim(part->json));
    });
  });
  TRY(Print(json ? std::move(writer).Finish() : text));
  for (const Part* part : failed) {
    const std::string why = OneLine(*part->error);
    Warn(why.starts_with(part->node + ' ') ? why : fmt::format("{}: {}", part->node, why));
  }
  if (failed.empty()) return ExitStatus::kDone;
  const bool all_typed = documents.empty() && std::ranges::all_of(failed, [](const Part* p) {
                           return p->error->exit_status == ExitStatus::kBadInput;
                         });
  return all_typed ? ExitStatus::kBadInput : ExitStatus::kFailed;
}

}  // namespace gpuward::cli::fleet
