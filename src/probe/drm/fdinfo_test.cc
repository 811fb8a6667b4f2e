#include "probe/drm/fdinfo.h"

#include <algorithm>
#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text/strings.h"

namespace gpuward::probe::drm {
namespace {

TEST(Fdinfo, TotalCyclesAreNotMemory) {
  const auto client = ParseFdinfo(
      "pos:\t0\ndrm-driver:\txe\ndrm-client-id:\t10\ndrm-pdev:\t0000:03:00.0\n"
      "drm-total-system:\t0\ndrm-total-gtt:\t192 KiB\ndrm-cycles-ccs:\t28\n"
      "drm-total-cycles-ccs:\t7655\ndrm-engine-capacity-ccs:\t4\n");
  EXPECT_EQ(client, (DrmClient{10, "0000:03:00.0", {{"ccs", {28, 7655, 4}}}, 192 * 1024}));
}

TEST(Fdinfo, TheSameBytesUnderTwoNamesCountOnce) {
  EXPECT_EQ(ParseFdinfo("drm-client-id: 1\ndrm-memory-vram:\t2048 KiB\ndrm-resident-vram:\t2 MiB\n"
                        "drm-total-vram:\t3 MiB\ndrm-memory-gtt: \t99 KiB\n")
                ->memory_bytes,
            2 << 20);
}

TEST(Fdinfo, ACardsOwnMemoryIsAddedUpOverItsTiles) {
  EXPECT_EQ(ParseFdinfo("drm-client-id: 1\ndrm-resident-vram0: 4096\ndrm-resident-vram1: 4 KiB\n"
                        "drm-resident-system: 1 MiB")
                ->memory_bytes,
            8192);
}

TEST(Fdinfo, TwoBlocksOfOneNameAreAddedUp) {
  EXPECT_EQ(ParseFdinfo("drm-client-id: 1\ndrm-engine-dec: 5 ns\ndrm-engine-dec: 7 ns")
                ->engines["dec"]
                .busy,
            12);
}

TEST(Fdinfo, AValueThatCannotBeUnderstoodIsAbsent) {
  EXPECT_EQ(ParseFdinfo("drm-client-id: 1\ndrm-resident-vram: 5 parsecs\ndrm-engine-gfx: -5 ns\n"
                        "drm-engine-dma: 18446744073709551615 ns\ndrm-cycles-rcs: 5"),
            DrmClient{1});
  EXPECT_EQ(ParseFdinfo("pos:\t0\nflags:\t02\nmnt_id:\t26\n"), std::nullopt);
}

RC_GTEST_PROP(Fdinfo, ReadsBackWhatADriverWroteInAnyOrder,
              (std::uint32_t id, bool cycles, unsigned seed)) {
  const auto number = [] { return *rc::gen::inRange<std::uint64_t>(0, 1ULL << 30); };
  const auto line = [](const std::string& key, const std::string& value) {
    return fmt::format("drm-{}:{}{}", key, *rc::gen::element("\t", " \t", " "), value);
  };
  DrmClient client{.id = id, .pci_address = "0000:0b:00.0"};
  std::vector<std::string> lines{line("client-id", std::to_string(id)),
                                 line("pdev", client.pci_address), "ino:\t7",
                                 "amd-evicted-vram:\t4 KiB"};
  for (const std::string name : {"rcs", "video-enhance", "enc_1"}) {
    if (*rc::gen::arbitrary<bool>()) continue;
    const EngineTime time = client.engines[name] = {
        number(), cycles ? std::optional(number()) : std::nullopt, number() % 4 + 1};
    lines.push_back(cycles ? line("cycles-" + name, std::to_string(time.busy))
                           : line("engine-" + name, fmt::format("{} ns", time.busy)));
    if (cycles) lines.push_back(line("total-cycles-" + name, std::to_string(*time.cycles)));
    if (time.capacity > 1)
      lines.push_back(line("engine-capacity-" + name, std::to_string(time.capacity)));
  }
  const auto [unit, shift] =
      *rc::gen::element(std::pair("", 0), std::pair(" KiB", 10), std::pair(" MiB", 20));
  const std::uint64_t memory = number();
  client.memory_bytes = static_cast<double>(memory << shift);
  lines.push_back(line("resident-local0", fmt::format("{}{}", memory, unit)));
  lines.push_back(line("shared-local0", std::to_string(number())));
  std::ranges::shuffle(lines, std::mt19937(seed));
  RC_ASSERT(ParseFdinfo(Join(lines, "\n")) == client);
}

RC_GTEST_PROP(Fdinfo, NoTextGivesAnImpossibleValue, ()) {
  const auto piece =
      rc::gen::oneOf(rc::gen::arbitrary<std::string>(),
                     rc::gen::element<std::string>("\ndrm-", "engine-", "capacity-", "total-",
                                                   "cycles-", "resident-", "vram", ":", " ", "0",
                                                   "-1", " ns", " MiB", "99999999999999999999"));
  const auto client = ParseFdinfo("drm-client-id: 1\n" +
                                  Join(*rc::gen::container<std::vector<std::string>>(piece), ""));
  RC_ASSERT(client.has_value());
  RC_ASSERT(client->memory_bytes.value_or(0) >= 0);
  for (const auto& [name, time] : client->engines) RC_ASSERT(time.capacity > 0U);
}

}  // namespace
}  // namespace gpuward::probe::drm
