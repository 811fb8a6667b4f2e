#include "kube/offer/preference.h"

#include <set>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "model/affinity.h"

namespace gpuward::kube {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

/// Returns an offer of the devices "0", "1" and so on, in well connected groups of `together`.
Offer OfferOf(std::size_t count, std::size_t together, int replicas = 1) {
  Offer offer;
  for (std::size_t i = 0; i < count; ++i) {
    offer.resources["r"].devices.push_back(
        {.id = std::to_string(i), .replicas = replicas, .gpu = i});
    std::vector<int>& row = offer.affinity.emplace_back();
    for (std::size_t j = 0; j < count; ++j) row.push_back(i / together == j / together ? 400 : 10);
  }
  return offer;
}

std::vector<std::string> IdsOf(const Offer& offer) {
  std::vector<std::string> ids;
  for (const OfferedDevice& offered : offer.resources.at("r").devices) {
    for (int replica = 0; replica < offered.replicas; ++replica)
      ids.push_back(offered.IdOf(replica));
  }
  return ids;
}

std::vector<std::string> Chosen(const Offer& offer, const PreferenceRequest& preference) {
  return PreferredDevices(offer, offer.resources.at("r"), preference);
}

TEST(Preference, ASmallPodLeavesTheLargeConnectedGroupWhole) {
  for (const std::size_t count : {8, 64}) {
    const Offer offer = OfferOf(count, 4);
    std::vector<std::string> free = IdsOf(offer);
    std::erase_if(free, [](const std::string& id) { return id == "4" || id == "6"; });
    EXPECT_THAT(Chosen(offer, {.available = free, .count = 2}), UnorderedElementsAre("5", "7"));
    EXPECT_THAT(Chosen(offer, {.available = free, .count = 4}),
                UnorderedElementsAre("0", "1", "2", "3"));
  }
}

TEST(Preference, ReplicasAreSpreadOrPacked) {
  Offer offer = OfferOf(3, 3, 3);
  const PreferenceRequest preference{.available = {"0::2", "1::0", "1::1", "1::2", "2::1", "2::2"},
                                     .count = 3};
  EXPECT_THAT(Chosen(offer, preference), ElementsAre("1::2", "2::2", "0::2"));
  offer.placement = config::ReplicaPlacement::kPack;
  EXPECT_THAT(Chosen(offer, preference), ElementsAre("0::2", "2::2", "2::1"));
}

TEST(Preference, ALinkCountsForMoreThanPcieAndPcieForMoreThanNuma) {
  std::vector<Gpu> gpus(5);
  for (int i = 0; i < 5; ++i) {
    gpus[i].identity = {.uuid = std::to_string(i), .pci_address = std::to_string(i)};
    gpus[i].sample.topology.numa_node = i == 1 || i == 4 ? 1 : 0;
  }
  gpus[0].sample.topology.links = {{.remote_pci_address = "1"}};
  gpus[1].sample.topology.links = {{.remote_pci_address = "0"}};
  gpus[2].sample.topology.paths = {{"0", PcieDistance::kSwitch}};
  const std::vector<int> from_first = AffinitiesOf(gpus).front();
  EXPECT_TRUE(std::ranges::is_sorted(from_first, std::greater_equal()))
      << testing::PrintToString(from_first);
}

RC_GTEST_PROP(Preference, AnyRequestGetsTheRequiredAndThenTheAvailableEachOnce, ()) {
  Offer offer = OfferOf(*rc::gen::inRange(1, 24), *rc::gen::inRange(1, 9), *rc::gen::inRange(1, 4));
  if (*rc::gen::arbitrary<bool>()) offer.placement = config::ReplicaPlacement::kPack;
  std::vector<std::string> ids = IdsOf(offer);
  ids.insert(ids.end(), {"", "gone", "0::9"});
  const auto some = rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(ids));
  const PreferenceRequest preference{*some, *rc::gen::scale(0.05, some),
                                     *rc::gen::inRange<std::size_t>(0, 30)};

  const std::vector<std::string> chosen = Chosen(offer, preference);
  const std::set distinct(chosen.begin(), chosen.end());
  const std::set required(preference.required.begin(), preference.required.end());
  std::set all = required;
  all.insert(preference.available.begin(), preference.available.end());
  RC_ASSERT(distinct.size() == chosen.size());
  RC_ASSERT(chosen.size() == std::clamp(preference.count, required.size(), all.size()));
  RC_ASSERT(std::ranges::includes(distinct, required));
  RC_ASSERT(std::ranges::includes(all, distinct));
}

}  // namespace
}  // namespace gpuward::kube
