#include "config/control_section.h"

#include "config/config_file.h"
#include "config/orders.h"

namespace gpuward::config {
namespace {

constexpr std::size_t kMostEntries = 64;

Result<Desire> ReadDesire(const Yaml& entry) {
  TRY(entry.AllowOnly(
      {"gpus", "compute_mode", "power_limit", "clocks", "ecc", "persistence", "mig"}));
  Desire desire;
  for (const Yaml& value : entry.children) {
    if (value.key == "gpus") {
      desire.gpus = TRY(ReadRules(value, true));
      continue;
    }
    const auto orders = CheckOrders({{*FromWord<Action>(value.key), TRY(value.Text())}});
    if (!orders) {
      std::string_view cause = orders.error().message;
      if (cause.starts_with(value.key + ": ")) cause.remove_prefix(value.key.size() + 2);
      return value.Refuse(cause, orders.error().cure);
    }
    desire.orders.push_back(orders->front());
  }
  if (!entry.Find("gpus") || desire.orders.empty()) {
    return entry.Refuse("an entry needs its gpus, and at least one setting",
                        "write it like {gpus: all, power_limit: 300W}");
  }
  if (const auto together = CheckOrders(desire.orders); !together)
    return entry.Refuse(together.error().message);
  return desire;
}

}  // namespace

Result<> ApplyControl(const Yaml& section, ControlPolicy& policy) {
  TRY(section.AllowOnly({"group", "settings"}));
  if (const Yaml* group = section.Find("group")) policy.group = TRY(group->Text());
  if (const Yaml* list = section.Find("settings")) {
    if (list->Items().size() > kMostEntries)
      return list->Refuse(fmt::format("over {} entries", kMostEntries));
    policy.settings.clear();
    for (const Yaml& entry : list->Items()) policy.settings.push_back(TRY(ReadDesire(entry)));
  }
  return {};
}

}  // namespace gpuward::config
