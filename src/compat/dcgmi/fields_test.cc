#include "compat/dcgmi/fields.h"

#include <algorithm>

#include <gtest/gtest.h>

namespace gpuward::compat::dcgmi {
namespace {

std::string ValueOf(int id, const Gpu& gpu) {
  return std::ranges::find(DmonFields(), id, &DmonField::id)->ValueOf({{&gpu}, Node()});
}

TEST(DmonFields, EachFieldOfTheExporterHasOneIdAndOneName) {
  for (const DcgmField& field : DcgmFields()) {
    EXPECT_EQ(FindDcgmField(field.dcgm.name), &field) << field.dcgm.name;
    EXPECT_EQ(std::ranges::count(DmonFields(), &field, &DmonField::field),
              field.level == DcgmLevel::kExporter ? 0 : 1)
        << field.dcgm.name;
  }
  for (const DmonField& field : DmonFields()) {
    EXPECT_NE(field.field, nullptr) << field.id;
    EXPECT_EQ(std::ranges::count(DmonFields(), field.id, &DmonField::id), 1) << field.id;
  }
}

TEST(DmonFields, ErrorsGoToTheFieldsOfTheirLocationAndTheirPort) {
  Gpu gpu;
  NvidiaDetails& details = gpu.sample.nvidia.emplace();
  details.location_errors = {{1, 10, 11, 12, 13}, {6, 60, 61, 62, 63}};
  details.port_counts = {{PortCounter::kReplayErrors, {5, 6, 12, 17}, {105, 106, 112, 117}},
                         {PortCounter::kBytesPerSecond, {14}, {2048000}}};
  const std::map<int, std::string> expected{{316, "10"},  {326, "11"},  {317, "12"},  {327, "13"},
                                            {341, "63"},  {314, "N/A"}, {425, "105"}, {463, "106"},
                                            {426, "112"}, {489, "117"}, {448, "2"},   {420, "N/A"}};
  for (const auto& [id, value] : expected) EXPECT_EQ(ValueOf(id, gpu), value) << id;
}

TEST(DmonFields, AMaskOfCpusKeepsEveryBit) {
  Gpu gpu;
  EXPECT_EQ(ValueOf(70, gpu), "N/A");
  gpu.sample.topology.cpus = "0-55,112-167";
  EXPECT_EQ(ValueOf(70, gpu), "72057594037927935");
  EXPECT_EQ(ValueOf(71, gpu), "-281474976710656");
  EXPECT_EQ(ValueOf(73, gpu), "0");
}

}  // namespace
}  // namespace gpuward::compat::dcgmi
