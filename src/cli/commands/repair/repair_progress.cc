#include "cli/commands/repair/repair_progress.h"

#include <algorithm>
#include <map>

namespace gpuward::cli {

RepairProgress::RepairProgress(std::span<const Receipt> receipts) {
  for (const Receipt& receipt : receipts) {
    for (const ChangeRecord& change : receipt.changes) {
      const bool is_new = change.outcome == Outcome::kDone;
      if (!is_new && change.outcome != Outcome::kUnchanged) continue;
      followed_.push_back({{.node = receipt.node,
                            .repair = {.id = is_new ? receipt.command.id : "",
                                       .uuid = change.uuid,
                                       .index = change.index}}});
    }
  }
}

bool RepairProgress::Followed::Update(const ListedRepair* listed, std::chrono::nanoseconds now) {
  const bool is_overdue = missing_since && now - *missing_since >= kPatience;
  // A repair that has ended may be an earlier one, in a list that lags behind the receipt.
  if (listed && latest.repair.id.empty() && (!listed->repair.HasEnded() || is_overdue))
    latest.repair.id = listed->repair.id;
  if (!listed || listed->repair.id != latest.repair.id) {
    if (!missing_since) missing_since = now;
    is_lost = is_overdue;
    return false;
  }
  const bool has_news = !was_listed || listed->is_current != latest.is_current ||
                        listed->repair.step != latest.repair.step ||
                        listed->repair.message != latest.repair.message;
  latest = *listed;
  was_listed = true;
  missing_since.reset();
  return has_news;
}

std::vector<ListedRepair> RepairProgress::Update(const RepairList& list,
                                                 std::chrono::nanoseconds now) {
  std::map<std::pair<std::string_view, std::string_view>, const ListedRepair*> by_gpu;
  for (const ListedRepair& listed : list.repairs)
    by_gpu[{listed.node, listed.repair.uuid}] = &listed;
  std::vector<ListedRepair> news;
  for (Followed& followed : followed_) {
    if (followed.IsOver()) continue;
    const auto found = by_gpu.find({followed.latest.node, followed.latest.repair.uuid});
    if (followed.Update(found == by_gpu.end() ? nullptr : found->second, now))
      news.push_back(followed.latest);
  }
  return news;
}

void RepairProgress::NoteOutage() {
  for (Followed& followed : followed_) followed.missing_since.reset();
}

bool RepairProgress::IsOver() const { return std::ranges::all_of(followed_, &Followed::IsOver); }

bool RepairProgress::AllAreRepaired() const {
  return std::ranges::all_of(followed_, [](const Followed& followed) {
    return followed.latest.repair.step == RepairStep::kRepaired;
  });
}

std::vector<ListedRepair> RepairProgress::Latest() const {
  std::vector<ListedRepair> latest;
  for (const Followed& followed : followed_) {
    if (followed.was_listed && !followed.is_lost) latest.push_back(followed.latest);
  }
  return latest;
}

std::vector<ListedRepair> RepairProgress::Lost() const {
  std::vector<ListedRepair> lost;
  for (const Followed& followed : followed_) {
    if (followed.is_lost) lost.push_back(followed.latest);
  }
  return lost;
}

}  // namespace gpuward::cli
