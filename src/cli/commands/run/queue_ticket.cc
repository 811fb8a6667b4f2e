#include "cli/commands/run/queue_ticket.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/time/clock.h"
#include "cli/commands/run/process_tree.h"
#include "host/abstract_socket.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kTurnPollInterval = 25ms;
/// A caller that is stuck in its turn, perhaps on its own agent, holds up the others only so long.
constexpr auto kTurnTimeout = 20s;

}  // namespace

QueueTicket::QueueTicket(std::string prefix)
    : prefix_(std::move(prefix)), place_{.arrival = SinceBoot() / 1us, .pid = getpid()} {}

Result<> QueueTicket::BeginTurn() {
  if (!turn_) turn_ = TRY(Publish(""));
  const std::vector<std::string> no_device{""};
  std::size_t fewest_ahead = SIZE_MAX;
  for (auto moved_at = SinceBoot(); SinceBoot() - moved_at < kTurnTimeout;) {
    const std::size_t ahead = CountCallersAhead(TRY(ReadEarlierEntries()), place_, no_device);
    if (ahead == 0) break;
    if (ahead < fewest_ahead) moved_at = SinceBoot();
    fewest_ahead = std::min(fewest_ahead, ahead);
    std::this_thread::sleep_for(kTurnPollInterval * std::min<std::size_t>(ahead, 40));
  }
  return {};
}

Result<> QueueTicket::WaitFor(const std::vector<std::string>& devices) {
  // An entry that stays is not published again, because a later caller could miss it in between.
  std::erase_if(entries_, [&](const auto& e) { return std::ranges::count(devices, e.first) == 0; });
  for (const std::string& device : devices) {
    if (std::ranges::none_of(entries_, [&](const auto& entry) { return entry.first == device; }))
      entries_.emplace_back(device, TRY(Publish(device)));
  }
  turn_ = {};
  return {};
}

Result<std::vector<QueueEntry>> QueueTicket::ReadEarlierEntries() const {
  std::vector<QueueEntry> entries;
  for (const std::string& name : TRY(ListAbstractNames(prefix_))) {
    std::optional<QueueEntry> entry = ParseQueueEntry(name);
    if (entry && entry->IsBefore(place_)) entries.push_back(*std::move(entry));
  }
  std::vector<std::int64_t> pids;
  for (const QueueEntry& entry : entries) {
    if (std::ranges::count(pids, entry.pid) == 0) pids.push_back(entry.pid);
  }
  std::erase_if(pids, [](std::int64_t pid) { return ReadProcessState(pid) != 'T'; });
  std::erase_if(entries, [&](const QueueEntry& e) { return std::ranges::count(pids, e.pid) > 0; });
  return entries;
}

Result<Fd> QueueTicket::Publish(const std::string& device) const {
  return ListenAbstract(prefix_ + FormatQueueEntry({place_.arrival, place_.pid, device}));
}

}  // namespace gpuward::cli
