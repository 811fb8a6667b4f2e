#include "library/visibility.h"

#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text/strings.h"

namespace gpuward::library {
namespace {

using enum Variable;
using Variables = std::map<Variable, std::string>;

class Machine {
 public:
  Machine() { EXPECT_NE(mkdtemp(root_.data()), nullptr); }
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  Seat& Add(Vendor vendor, const std::string& uuid, int minor, std::string_view name = "alike") {
    parent_ = seats.size();
    return seats.emplace_back(vendor, texts_.emplace_back(uuid), name, places_[vendor]++, minor);
  }

  void Divide(const std::string& uuid, int gpu_instance, int minor = -1) {
    Seat part = seats[parent_];
    ++seats[parent_].partitions;
    part.partitions = part.compute_instance = 0;
    part.uuid = texts_.emplace_back(uuid);
    part.gpu_instance = gpu_instance;
    if (minor >= 0) part.minor = minor;
    seats.push_back(part);
  }

  /// Their minors are not in the order of their indices.
  Machine& WithFourNvidia() {
    for (int i = 0; i < 4; ++i) Add(Vendor::kNvidia, fmt::format("GPU-{:c}{}0", 'a' + i, i), 3 - i);
    return *this;
  }

  Machine& WithMig() {
    Add(Vendor::kNvidia, "GPU-aa", 1);
    Divide("MIG-x", 2);
    Divide("MIG-y", 3);
    Add(Vendor::kNvidia, "GPU-bb", 0);
    return *this;
  }

  Machine& Holding(std::initializer_list<const char*> files) {
    for (const char* file : files) {
      const std::filesystem::path path = root_ + "/dev/" + file;
      std::filesystem::create_directories(path.parent_path());
      std::ofstream(path).put('\0');
    }
    return *this;
  }

  /// Each that is not hidden, with "=ordinal" if that is sure, or "?" if it is ambiguous.
  std::string Sees(const Variables& variables) {
    Surroundings here{.sysroot = root_.c_str()};
    for (const auto& [name, value] : variables)
      here.variables[std::to_underlying(name)] = value.c_str();
    std::vector<Seat> surveyed = seats;
    ambiguity = Survey(surveyed, here);
    std::vector<std::string> seen;
    for (const Seat& seat : surveyed) {
      if (seat.visibility == GPUWARD_HIDDEN || seat.partitions > 0) continue;
      seen.push_back(fmt::format("{}{}{}", seat.uuid,
                                 seat.visibility == GPUWARD_AMBIGUOUS ? "?" : "",
                                 seat.ordinal < 0 ? "" : fmt::format("={}", seat.ordinal)));
    }
    return Join(seen, " ");
  }

  std::string Cuda(const std::string& list) { return Sees({{kCudaVisible, list}}); }

  std::vector<Seat> seats;
  std::string ambiguity;

 private:
  std::string root_ = testing::TempDir() + "gpuward-XXXXXX";
  std::deque<std::string> texts_;
  std::map<Vendor, int> places_;
  std::size_t parent_ = 0;
};

TEST(Visibility, CudasListSelectsAndReorders) {
  Machine m;
  m.WithFourNvidia();
  EXPECT_EQ(m.Sees({}), "GPU-a00=0 GPU-b10=1 GPU-c20=2 GPU-d30=3");
  EXPECT_EQ(m.Cuda("3,1"), "GPU-b10=1 GPU-d30=0");
  EXPECT_EQ(m.Cuda(" 2 , 0\r"), "GPU-a00=1 GPU-c20=0");
  EXPECT_EQ(m.Cuda("GPU-C2,GPU-a00"), "GPU-a00=1 GPU-c20=0");
  EXPECT_EQ(m.ambiguity, "");
}

TEST(Visibility, CudaStopsAtAnEntryThatMeansNothing) {
  Machine m;
  m.WithFourNvidia();
  EXPECT_EQ(m.Cuda("0,2,-1,1"), "GPU-a00=0 GPU-c20=1");
  EXPECT_EQ(m.Cuda("1,9,2"), "GPU-b10=0");
  for (const char* none : {"", "-1", "none", "NoDevFiles", "GPU-", "GPU-f", "1,1", "99999999999"})
    EXPECT_EQ(m.Cuda(none), "") << none;
}

TEST(Visibility, NumbersAreAmbiguousAmongDifferentModels) {
  Machine m;
  m.Add(Vendor::kNvidia, "GPU-a", 0, "slow");
  m.Add(Vendor::kNvidia, "GPU-b", 1, "fast");
  EXPECT_EQ(m.Cuda("0"), "GPU-a? GPU-b?");
  EXPECT_EQ(m.ambiguity, "CUDA_VISIBLE_DEVICES");
  EXPECT_EQ(m.Cuda("1,0"), "GPU-a GPU-b");
  EXPECT_EQ(m.Cuda("GPU-b"), "GPU-b=0");
  EXPECT_EQ(m.Sees({}), "GPU-a GPU-b");
  EXPECT_EQ(m.Sees({{kCudaVisible, "1"}, {kCudaOrder, "PCI_BUS_ID"}}), "GPU-b=0");
}

TEST(Visibility, NumbersAreAmbiguousBesideAGpuThatIsLeftOutOrLost) {
  Machine left_out;
  left_out.Add(Vendor::kNvidia, "GPU-b", 1).nth = 1;
  EXPECT_EQ(left_out.Cuda("0"), "GPU-b?");
  EXPECT_EQ(left_out.Cuda("GPU-a,GPU-b"), "GPU-b=1");

  Machine lost;
  lost.Add(Vendor::kNvidia, "GPU-b", 1);
  lost.Add(Vendor::kNvidia, "GPU-a", 0).nth = -1;
  EXPECT_EQ(lost.Cuda("0"), "GPU-b? GPU-a?");
}

TEST(Visibility, AGpuThatIsLeftOutCountsOnlyWhereItsFileIs) {
  Machine m;
  m.Add(Vendor::kNvidia, "GPU-b", 1).nth = 1;
  m.Add(Vendor::kNvidia, "GPU-c", 2).nth = 2;
  EXPECT_EQ(m.Holding({"nvidia1"}).Cuda("0"), "GPU-b=0");
  EXPECT_EQ(m.Holding({"nvidia0"}).Cuda("0"), "GPU-b?");
}

TEST(Visibility, AGpuWithNoKnownMinorIsHereOnlyIfSomeFileCouldBeIts) {
  Machine m;
  m.Add(Vendor::kNvidia, "unidentified", -1, "");
  m.Add(Vendor::kNvidia, "GPU-b", 1);
  EXPECT_EQ(m.Holding({"nvidia1"}).Cuda("0"), "GPU-b=0");
  EXPECT_EQ(m.Holding({"nvidia5"}).Sees({}), "unidentified GPU-b");
}

TEST(Visibility, AGpuInMigModeWithNoInstanceIsOfNoUse) {
  Machine m;
  m.Add(Vendor::kNvidia, "GPU-a", 0).hollow = true;
  m.Add(Vendor::kNvidia, "GPU-b", 1);
  EXPECT_EQ(m.Sees({}), "GPU-b");
  EXPECT_EQ(m.Cuda("0"), "");
  EXPECT_EQ(m.Cuda("1"), "GPU-b=0");
}

TEST(Visibility, AContainerCountsItsOwnFilesFromZero) {
  Machine m;
  m.WithFourNvidia().Holding({"nvidiactl", "nvidia0", "nvidia2"});
  EXPECT_EQ(m.Sees({}), "GPU-b10=0 GPU-d30=1");
  EXPECT_EQ(m.Cuda("1"), "GPU-d30=0");
  EXPECT_EQ(m.Cuda("GPU-a00"), "");
  for (const char* overruled : {"void", "all", "0"})
    EXPECT_EQ(m.Sees({{kNvidiaVisible, overruled}}), "GPU-b10=0 GPU-d30=1");
}

TEST(Visibility, AContainerWithOnlyTheControlFileHasNoGpu) {
  EXPECT_EQ(Machine().WithFourNvidia().Holding({"nvidiactl"}).Sees({}), "");
}

TEST(Visibility, WithoutFilesTheContainersVariableDecides) {
  Machine m;
  m.WithFourNvidia();
  EXPECT_EQ(m.Sees({{kNvidiaVisible, "3,GPU-b10"}}), "GPU-b10=0 GPU-d30=1");
  EXPECT_EQ(m.Sees({{kNvidiaVisible, "nvidia.com/gpu=2"}}), "GPU-c20=0");
  EXPECT_EQ(m.Sees({{kNvidiaVisible, "2,3"}, {kCudaVisible, "1"}}), "GPU-d30=0");
  for (const char* none : {"", "none", "void"}) EXPECT_EQ(m.Sees({{kNvidiaVisible, none}}), "");
}

TEST(Visibility, InAPrivilegedContainerCudaGoesByTheFiles) {
  Machine m;
  m.WithFourNvidia().Holding({"nvidia0", "nvidia1", "nvidia2", "nvidia3"});
  EXPECT_EQ(m.Sees({{kNvidiaVisible, "GPU-c20"}}), "GPU-c20");
  EXPECT_EQ(m.Sees({{kNvidiaVisible, "GPU-c20"}, {kCudaVisible, "0"}}), "GPU-a00=0");
}

TEST(Visibility, AContainersOwnAgentDoesNotGoByTheHostsNumbers) {
  Machine m;
  m.Add(Vendor::kNvidia, "GPU-g", 6);
  EXPECT_EQ(m.Holding({"nvidia6"}).Sees({{kNvidiaVisible, "6"}}), "GPU-g=0");
}

TEST(Visibility, AJobsNumbersNeedItsFiles) {
  Machine m;
  const Variables job{{kSlurmJob, "7"}, {kCudaVisible, "0"}};
  EXPECT_EQ(m.WithFourNvidia().Sees(job), "GPU-a00? GPU-b10? GPU-c20? GPU-d30?");
  EXPECT_EQ(m.Holding({"nvidia1"}).Sees(job), "GPU-c20=0");
}

TEST(Visibility, MigInstancesAreNamedInEveryWay) {
  Machine m;
  m.WithMig();
  EXPECT_EQ(m.Sees({}), "MIG-x MIG-y GPU-bb");
  EXPECT_EQ(m.Cuda("MIG-y"), "MIG-y=0");
  EXPECT_EQ(m.Cuda("MIG-GPU-aa/3/0"), "MIG-y=0");
  EXPECT_EQ(m.Cuda("1"), "GPU-bb=0");
  EXPECT_EQ(m.Sees({{kNvidiaVisible, "0:1"}}), "MIG-y=0");
  EXPECT_EQ(m.Sees({{kNvidiaVisible, "0:2"}}), "");
  EXPECT_EQ(m.Cuda("0"), "MIG-x? MIG-y?");
  EXPECT_EQ(m.ambiguity, "CUDA_VISIBLE_DEVICES");
}

TEST(Visibility, AMigContainerIsKnownByItsCapabilityFiles) {
  Machine m;
  // Minor 1, GPU instance 3, and its compute instance 0.
  m.WithMig().Holding({"nvidia1", "nvidia-caps/nvidia-cap165", "nvidia-caps/nvidia-cap166"});
  EXPECT_EQ(m.Sees({}), "MIG-y=0");
  EXPECT_EQ(m.Cuda("0"), "MIG-y=0");
}

TEST(Visibility, RocmCountsPartitionsByRenderNodeAndHipNarrowsFurther) {
  Machine m;
  m.Add(Vendor::kAmd, "GPU-1f", 136);
  m.Add(Vendor::kAmd, "GPU-2e", 128);
  m.Divide("GPU-2e-dpx0", 0, 128);
  m.Divide("GPU-2e-dpx1", 1, 129);
  EXPECT_EQ(m.Sees({}), "GPU-1f=2 GPU-2e-dpx0=0 GPU-2e-dpx1=1");
  EXPECT_EQ(m.Sees({{kRocrVisible, "GPU-1F,1"}}), "GPU-1f=0 GPU-2e-dpx1=1");
  EXPECT_EQ(m.Sees({{kRocrVisible, "2,1"}, {kHipVisible, "1"}}), "GPU-2e-dpx1=0");
  EXPECT_EQ(m.Cuda("2"), "GPU-1f=0");
  EXPECT_EQ(m.Holding({"dri/renderD129"}).Sees({{kRocrVisible, "0"}}), "GPU-2e-dpx1=0");
}

TEST(Visibility, LevelZeroCountsTilesUnlessToldOtherwise) {
  Machine m;
  m.Add(Vendor::kIntel, "a", 128).tiles = 2;
  m.Add(Vendor::kIntel, "b", 129).tiles = 2;
  EXPECT_EQ(m.Sees({}), "a=0 b=2");
  EXPECT_EQ(m.Sees({{kZeMask, "1"}}), "a=0");
  EXPECT_EQ(m.Sees({{kZeMask, "9,2"}}), "b=0");
  EXPECT_EQ(m.Sees({{kZeMask, "1"}, {kZeHierarchy, "COMPOSITE"}}), "b=0");
  EXPECT_EQ(m.Sees({{kZeMask, "1.0,1.1,0.1"}}), "a=0 b=1");
}

TEST(Visibility, EachVariableGovernsItsOwnVendor) {
  Machine m;
  m.Add(Vendor::kNvidia, "GPU-n", 0);
  m.Add(Vendor::kAmd, "GPU-a", 128);
  m.Add(Vendor::kIntel, "igpu", 129, "integrated");
  m.Add(Vendor::kIntel, "arc", 130, "discrete");
  EXPECT_EQ(m.Cuda(""), "GPU-a=0 igpu arc");
  EXPECT_EQ(m.Sees({{kRocrVisible, ""}, {kZeMask, "0"}}), "GPU-n=0 igpu? arc?");
  EXPECT_EQ(m.ambiguity, "ZE_AFFINITY_MASK");
  EXPECT_EQ(m.Holding({"dri/renderD130"}).Sees({{kZeMask, "0"}}), "arc=0");
}

RC_GTEST_PROP(Visibility, NoVariableShowsAGpuWhoseFileIsNotHere, ()) {
  const auto piece = rc::gen::element<std::string>("0", "1", "3", ",", ":", "/", "-", " ", "=",
                                                   "all", "GPU-", "MIG-", "aa", "bb", "x", "\xff");
  Variables variables;
  for (const Variable name : {kNvidiaVisible, kCudaVisible, kCudaOrder})
    variables[name] =
        Join(*rc::gen::resize(6, rc::gen::container<std::vector<std::string>>(piece)), "");
  RC_ASSERT(!Machine().WithMig().Holding({"nvidia0"}).Sees(variables).contains("MIG"));
}

}  // namespace
}  // namespace gpuward::library
