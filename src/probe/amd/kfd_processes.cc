#include "probe/amd/kfd_processes.h"

#include <algorithm>
#include <utility>

#include "base/text/strings.h"
#include "host/sysfs.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::amd {
namespace {

constexpr std::chrono::milliseconds kSameRound{50};

}  // namespace

std::vector<KfdProcesses::Use> KfdProcesses::On(std::uint64_t node_id,
                                                std::chrono::nanoseconds now) {
  const std::scoped_lock lock(mutex_);
  if (now >= next_refresh_) {
    next_refresh_ = now + kSameRound;
    Refresh();
  }
  const auto found = by_node_.find(node_id);
  return found == by_node_.end() ? std::vector<Use>() : found->second;
}

void KfdProcesses::Sweep(std::uint64_t node_id) {
  const std::scoped_lock lock(mutex_);
  for (auto& [pid, holder] : by_pid_) {
    for (Account& account : holder.accounts) {
      if (std::cmp_equal(account.node_id, node_id) && account.bytes == 0) Read(account);
    }
  }
}

void KfdProcesses::Refresh() {
  const std::vector<int> pids = NumberedEntries(directory_, "");
  std::erase_if(by_pid_,
                [&](const auto& entry) { return !std::ranges::binary_search(pids, entry.first); });
  starting_.accounts.clear();
  settled_.accounts.clear();
  for (const int pid : pids) {
    Holder& holder = by_pid_[pid];
    if (!holder.whole) OpenAccounts(pid, holder);
    if (!holder.whole) continue;
    std::vector<Account>& accounts = holder.accounts;
    const bool holds = std::ranges::any_of(accounts, [](const Account& a) { return a.bytes > 0; });
    for (Account& account : accounts) {
      account.bytes > 0 ? Read(account)
                        : (holds ? settled_ : starting_).accounts.push_back(&account);
    }
  }
  TakeTurns(starting_);
  TakeTurns(settled_);

  by_node_.clear();
  for (const auto& [pid, holder] : by_pid_) {
    for (const Account& account : holder.accounts) {
      if (account.bytes > 0) by_node_[account.node_id].push_back({pid, account.bytes});
    }
  }
}

void KfdProcesses::OpenAccounts(int pid, Holder& holder) const {
  const std::vector<int> node_ids = NumberedEntries(fmt::format("{}/{}", directory_, pid), "vram_");
  holder.whole = !node_ids.empty() && node_ids.size() == holder.accounts.size();
  if (holder.whole) return;
  holder.accounts.clear();
  for (const int node_id : node_ids) Read(holder.accounts.emplace_back(Account{pid, node_id}));
}

void KfdProcesses::Read(Account& account) const {
  // The count can pass below zero, and then reads as nearly 2^64.
  constexpr std::uint64_t kMaxBytes = 1ULL << 50;
  const std::string path = fmt::format("{}/{}/vram_{}", directory_, account.pid, account.node_id);
  const auto text = account.bytes > 0 ? drm::Poll(path) : drm::ReadText(path);
  const std::uint64_t bytes = ParseUnsigned(AttributeText(text.value_or(""))).value_or(0);
  account.bytes = bytes < kMaxBytes ? static_cast<double>(bytes) : 0;
}

void KfdProcesses::TakeTurns(Queue& queue) const {
  const std::size_t size = queue.accounts.size();
  for (std::size_t turn = 0; turn < std::min(size, queue.turns_per_round); ++turn) {
    Read(*queue.accounts[queue.next++ % size]);
  }
}

}  // namespace gpuward::probe::amd
