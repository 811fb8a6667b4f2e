#include "wire/fleet/messages.h"

#include <fstream>
#include <random>

#include <gtest/gtest.h>

#include "wire/tables.h"

namespace gpuward::wire {
namespace {

using namespace std::chrono_literals;

struct OlderReceipt {
  std::string node;
};

Receipt FullReceipt() {
  return {"gpu01",
          {"id",
           WallTime(5s),
           "token:ada",
           "::1",
           "0-1",
           {{Action::kClocks, "1-2MHz", 1, 2}},
           true,
           true,
           9s,
           "42"},
          Outcome::kPartial,
          Error{ErrorCode::kFailed, std::string("a\0b", 3), "c"},
          {{0,
            "GPU-1",
            Action::kClocks,
            "a",
            "b",
            "c",
            Outcome::kFailed,
            "d",
            {{"1g.5gb", 1, 5e9, 14, 7, 6}}},
           {}},
          true};
}

}  // namespace

template <>
constexpr std::tuple tables::kFields<OlderReceipt>{&OlderReceipt::node};

namespace {

// Each secret in the sample is overwritten with one letter.
TEST(FleetMessages, AnEnrolmentOfVersion1IsReadWhole) {
  std::ifstream file(GPUWARD_SAMPLES "/enrolment-v1.bin", std::ios::binary);
  const auto read = FromBytes<Enrolment>(std::string(std::istreambuf_iterator<char>(file), {}));
  const Enrolment stored = read.value_or(Enrolment{.version = 0});
  EXPECT_EQ(stored.version, 1);
  EXPECT_EQ(stored.node, "gpu01");
  EXPECT_EQ(stored.servers, "127.0.0.1:43343");
  EXPECT_EQ(stored.key, std::string(241, 'a'));
  EXPECT_EQ(stored.certificate, std::string(656, 'b'));
  EXPECT_EQ(stored.authority, std::string(579, 'c'));
}

TEST(FleetMessages, AReceiptSurvivesARoundTrip) {
  EXPECT_EQ(FromBytes<Receipt>(ToBytes(FullReceipt())), FullReceipt());
}

TEST(FleetMessages, FieldsMayBeAddedAtTheEnd) {
  OlderReceipt older;
  ASSERT_TRUE(tables::TableReader(ToBytes(FullReceipt())).Root(older));
  EXPECT_EQ(FromBytes<Receipt>(tables::TableWriter().Finish(older)), Receipt{"gpu01"});
}

TEST(FleetMessages, AnUnknownActionIsRefused) {
  Receipt later = FullReceipt();
  later.command.instructions[0].action = static_cast<Action>(kAllValues<Action>.size());
  EXPECT_FALSE(FromBytes<Receipt>(ToBytes(later)));
}

TEST(FleetMessages, ManyOffsetsToTheSameBytesAreRefused) {
  const auto sharing = [](std::size_t times) {
    Builder builder;
    const auto stored =
        builder.CreateVector(std::vector(times, builder.CreateString(std::string(10'000, 'x'))));
    const auto start = builder.StartTable();
    builder.AddOffset(tables::SlotOf(3), stored);
    builder.Finish(Offset<void>(builder.EndTable(start)));
    return FromBytes<FromServer>(BytesOf(builder));
  };
  EXPECT_EQ(sharing(2).value().stored_receipt_ids.size(), 2);
  EXPECT_FALSE(sharing(10'000));
}

TEST(FleetMessages, DamageIsAnErrorOrAnotherMessageButNeverACrash) {
  const std::string intact = ToBytes(
      FromNode{1s,
               NodeSummary{.gpus = {{.index = 1, .values = {1, 2}}}, .excluded_uuids = {"a"}},
               "id",
               {FullReceipt()}});
  std::mt19937 random(1);
  int refused = 0;
  for (int turn = 0; turn < 20'000; ++turn) {
    std::string bytes = intact.substr(0, turn % 8 == 0 ? random() % intact.size() : intact.size());
    for (int flips = 0; flips < 3 && !bytes.empty(); ++flips)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    refused += static_cast<int>(!FromBytes<FromNode>(bytes));
  }
  EXPECT_GT(refused, 10'000);
}

}  // namespace
}  // namespace gpuward::wire
