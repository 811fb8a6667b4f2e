#include "probe/amd/kfd_topology.h"

#include <algorithm>
#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace gpuward::probe::amd {
namespace {

TEST(Kfd, OnlyANodeWithSimdsIsAGpu) {
  EXPECT_FALSE(NodeFrom(0, ParseProperties("cpu_cores_count 64\nsimd_count 0\nlocation_id 0\n")));
  EXPECT_EQ(
      NodeFrom(2, ParseProperties("simd_count 416\nlocation_id 768\ngfx_target_version 90010"))
          ->target,
      "gfx90a");
}

TEST(Kfd, AVirtualFunctionIsNoPartitionOfItsNeighbour) {
  const std::vector<std::string> cards{"0000:05:02.0", "0000:05:02.1"};
  const KfdGpus gpus =
      GroupByCard({{.number = 1, .location = 0x510}, {.number = 2, .location = 0x511}}, cards);
  EXPECT_EQ(gpus.at(cards[0]).nodes.size(), 1);
  EXPECT_EQ(gpus.at(cards[1]).nodes.at(0).partition, 0);
}

TEST(Kfd, PartitionsThatShareALocationAreNumberedInOrder) {
  const std::vector<std::string> cards{"0000:05:00.0"};
  const KfdGpus gpus =
      GroupByCard({{.number = 1, .location = 0x500}, {.number = 2, .location = 0x500}}, cards);
  EXPECT_EQ(gpus.at(cards[0]).nodes.at(1).partition, 1);
}

RC_GTEST_PROP(Kfd, PropertiesKeepAllSixtyFourBitsAmongOtherLines,
              (const std::vector<std::uint64_t>& values)) {
  KfdProperties expected;
  std::string text;
  for (const std::uint64_t value : values) {
    const std::string key = fmt::format("key_{}", expected.size());
    expected[key] = value | 1ULL << 63;
    text += fmt::format(
        "{} {}\n{}\n", key, expected[key],
        *rc::gen::element("", "lonely", "name gfx942", "less -1", "more 99999999999999999999"));
  }
  RC_ASSERT(ParseProperties(text) == expected);
}

RC_GTEST_PROP(Kfd, NoTextGivesANodeWithoutDies, (const std::string& noise, std::uint64_t number)) {
  const auto node = NodeFrom(
      0,
      ParseProperties(fmt::format(
          "simd_count 1\nlocation_id {0}\nnum_xcc {0}\ndrm_render_minor {0}\n{1}", number, noise)));
  RC_ASSERT(node.has_value());
  RC_ASSERT(node->dies >= 1 && node->render_minor >= 0);
}

RC_GTEST_PROP(Kfd, EachVisiblePartitionGoesToItsCardAndKeepsItsNumber, (unsigned seed)) {
  std::vector<std::string> cards;
  std::vector<KfdNode> nodes{{.domain = 9, .location = 0x100}};  // This node's card is not listed.
  std::map<std::string, std::vector<int>> expected;
  for (const std::uint8_t place :
       *rc::gen::unique<std::vector<std::uint8_t>>(rc::gen::arbitrary<std::uint8_t>())) {
    const std::uint32_t domain = place % 2;
    const std::uint32_t bus = place / 2;
    cards.push_back(fmt::format("{:04x}:{:02x}:00.0", domain, bus));
    for (int partition = 0; partition < 8; ++partition) {
      if (*rc::gen::arbitrary<bool>()) continue;
      nodes.push_back({.domain = domain, .location = bus << 8 | partition});
      expected[cards.back()].push_back(partition);
    }
  }
  std::ranges::shuffle(nodes, std::mt19937(seed));
  std::map<std::string, std::vector<int>> found;
  for (const auto& [address, gpu] : GroupByCard(nodes, cards)) {
    for (const KfdNode& node : gpu.nodes) found[address].push_back(node.partition);
  }
  RC_ASSERT(found == expected);
}

}  // namespace
}  // namespace gpuward::probe::amd
