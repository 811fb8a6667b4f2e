#include "agent/history/card_tracker.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "model/catalogue/catalogue.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kSavePeriod = 10min;
constexpr auto kSendPeriodOfWear = 1h;
constexpr auto kSendPeriod = 6h;
// After a longer gap between two rounds, the node has slept or its clock has been set.
constexpr auto kMaxGapInStay = 1h;

// AMD's and Intel's drivers have few counts that outlast a reboot, so the others are kept too.
using enum Metric;
constexpr std::array kWearMetrics{kEccCorrectedAggregate,
                                  kEccUncorrectedAggregate,
                                  kSramCorrectedAggregate,
                                  kSramUncorrectedAggregate,
                                  kDramCorrectedAggregate,
                                  kDramUncorrectedAggregate,
                                  kRemappedCorrectedRows,
                                  kRemappedUncorrectedRows,
                                  kExhaustedRemapBanks,
                                  kRowRemapPending,
                                  kRowRemapFailed,
                                  kRetiredCorrectedPages,
                                  kRetiredUncorrectedPages,
                                  kPageRetirementPending,
                                  kSramThresholdExceeded,
                                  kMemoryUnrepairable,
                                  kChannelRepairPending,
                                  kTpcRepairPending,
                                  kInforomCorrupt,
                                  kMemoryHealth,
                                  kEccCorrectedVolatile,
                                  kEccUncorrectedVolatile,
                                  kEccDeferred,
                                  kCacheCorrected,
                                  kCacheUncorrected,
                                  kComputeCorrected,
                                  kComputeUncorrected,
                                  kNonComputeCorrected,
                                  kNonComputeUncorrected};

/// Assigns the value, and returns whether that has changed anything.
template <typename T, typename Value>
bool Set(T& member, const Value& value) {
  if (member == value) return false;
  member = value;
  return true;
}

/// Sets the value that has this key in a list, and returns whether that has changed anything.
template <typename Item>
bool SetByKey(std::vector<Item>& items, std::string_view key, const decltype(Item::value)& value) {
  const auto known = std::ranges::find(items, key, &Item::key);
  if (known != items.end()) return Set(known->value, value);
  items.push_back({std::string(key), value});
  return true;
}

bool DescribesBoard(std::string_view key) {
  return key == "board_part_number" || key == "product_name" || key == "vbios_version" ||
         key.ends_with("_firmware_version");
}

/// If there are too many stays, this joins the two in one slot with the shortest break between
/// them, which is the break in which the card is least likely to have been in another node.
void AddStay(std::vector<CardStay>& stays, CardStay stay) {
  stays.push_back(std::move(stay));
  if (stays.size() <= kMaxCardStays) return;
  const auto break_after = [&](std::size_t i) {
    return stays[i].pci_address == stays[i + 1].pci_address
               ? abs(stays[i + 1].first_seen - stays[i].last_seen)
               : WallTime::duration::max();
  };
  const std::size_t i = std::ranges::min(std::views::iota(0UZ, kMaxCardStays), {}, break_after);
  if (stays[i].pci_address == stays[i + 1].pci_address)
    stays[i + 1].first_seen = std::min(stays[i].first_seen, stays[i + 1].first_seen);
  stays.erase(stays.begin() + static_cast<std::ptrdiff_t>(i));
}

}  // namespace

CardTracker::CardTracker(StoredCards stored) : earlier_stays_(std::move(stored.earlier_stays)) {
  for (const CardRecord& record : stored.records) cards_[record.identity.uuid] = {record};
}

bool CardTracker::Update(const Node& node, const NodeHealthRecord& health,
                         const std::map<std::string, CardFaults>& elsewhere) {
  // Until the node is ready, a card that no driver lists may still appear.
  if (!node.ready) return false;
  const CardFaults nothing;
  for (const std::vector<GpuHealthRecord>* records : {&health.gpus, &health.removed}) {
    for (const GpuHealthRecord& record : *records) {
      const auto told = elsewhere.find(record.identity.uuid);
      UpdateCard(node, record, told == elsewhere.end() ? nothing : told->second);
    }
  }
  return std::ranges::any_of(changes_, &CardChange::is_for_server);
}

void CardTracker::SaveAllSoon() {
  for (const TrackedCard& card : cards_ | std::views::values) {
    if (card.is_staying) changes_.push_back({card.record, true});
  }
}

CardTracker::TrackedCard* CardTracker::FindOrAdd(const Node& node, const GpuHealthRecord& health,
                                                 bool is_present) {
  const std::string& uuid = health.identity.uuid;
  if (const auto known = cards_.find(uuid); known != cards_.end()) {
    CardRecord& record = known->second.record;
    if (record.serial.empty() || health.serial.empty() || record.serial == health.serial)
      return &known->second;
    // Another card has the UUID now, as happens when the UUID is made from the slot.
    record.is_present = false;
    changes_.push_back({record, true});
  }
  const bool is_known = is_present || !health.serial.empty() || !health.fatal_faults.empty() ||
                        earlier_stays_.contains(uuid);
  if (!is_known || uuid.starts_with(kUnidentifiedPrefix)) return nullptr;
  CardRecord record{
      .created_at = node.time, .vendor = health.vendor, .simulated = !node.simulation.empty()};
  if (const auto earlier = earlier_stays_.extract(uuid)) {
    for (const CardStay& stay : earlier.mapped())
      AddStay(record.stays, {health.identity.pci_address, stay.first_seen, stay.last_seen});
  }
  return &(cards_[uuid] = {std::move(record)});
}

void CardTracker::UpdateCard(const Node& node, const GpuHealthRecord& health,
                             const CardFaults& elsewhere) {
  const Gpu* gpu = FindGpu(node.gpus, health.identity.uuid);
  const bool is_present = gpu != nullptr && IsPresent(gpu->index, gpu->health);
  TrackedCard* card = FindOrAdd(node, health, is_present);
  if (card == nullptr) return;
  CardRecord& record = card->record;
  bool is_news = Set(record.identity, health.identity);
  is_news |= !health.serial.empty() && Set(record.serial, health.serial);
  is_news |= Set(record.fatal_faults, health.fatal_faults);
  is_news |= Set(record.new_start_at, health.new_start_at);
  is_news |= Set(record.elsewhere, elsewhere);
  is_news |= Set(record.is_present, is_present);
  is_news |= is_present && Observe(node, *gpu, *card);
  card->is_staying = is_present;
  if (!is_news && !is_present) return;

  const auto period = card->has_unsent_wear ? kSendPeriodOfWear : kSendPeriod;
  const bool is_for_server = is_news || node.taken_at - card->sent_at >= period;
  if (!is_for_server && node.taken_at - card->saved_at < kSavePeriod) return;
  card->saved_at = node.taken_at;
  if (is_for_server) {
    card->sent_at = node.taken_at;
    card->has_unsent_wear = false;
  }
  changes_.push_back({record, is_for_server});
}

bool CardTracker::Observe(const Node& node, const Gpu& gpu, TrackedCard& card) {
  CardRecord& record = card.record;
  const std::string& slot = gpu.identity.pci_address;
  bool is_news = !card.is_staying || record.stays.back().pci_address != slot ||
                 abs(node.time - record.stays.back().last_seen) > kMaxGapInStay;
  if (is_news) AddStay(record.stays, {slot, node.time, node.time});
  record.stays.back().last_seen = std::max(record.stays.back().last_seen, node.time);

  // A change of health brings the wear with it, which may explain the change.
  is_news |= Set(card.health, gpu.health);
  const std::string_view driver = DriverVersionOf(node, gpu.vendor);
  is_news |= !driver.empty() && Set(record.driver_version, driver);
  for (const auto& [key, value] : gpu.sample.attributes)
    is_news |= DescribesBoard(key) && SetByKey(record.attributes, key, value);
  const std::size_t known_metrics = record.wear.size();
  for (const Metric metric : kWearMetrics) {
    if (const Reading& reading = gpu.sample.readings[metric])
      card.has_unsent_wear |= SetByKey(record.wear, InfoOf(metric).key, *reading);
  }
  return is_news || (known_metrics == 0 && !record.wear.empty());
}

}  // namespace gpuward::agent
