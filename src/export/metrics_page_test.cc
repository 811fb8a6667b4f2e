#include "export/metrics_page.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuward::exporter {
namespace {

using testing::HasSubstr;
using testing::Not;

const net::HttpRequest kText{"GET", "/metrics"};
const net::HttpRequest kOpenMetrics{
    .method = "GET", .path = "/metrics", .accept = "application/openmetrics-text"};

Gpu HealthyGpu() {
  Gpu gpu{.index = 1, .ordinal = 1, .identity = {"GPU-1", "H100", "0000:1a:00.0", "10de:2330", 5}};
  gpu.sample.readings[Metric::kEnergy] = 12.5;
  gpu.sample.readings[Metric::kPower] = 71.25;
  return gpu;
}

MetricsPage PageOf(const Gpu& gpu) {
  return {std::make_shared<Node>(Node{.name = "n", .drivers = {{.version = "590"}}, .gpus = {gpu}}),
          {}};
}

std::string Body(const Gpu& gpu, const net::HttpRequest& request) {
  return *PageOf(gpu).Answer(request, {.dcgm = DefaultDcgmCounters()}).body;
}

TEST(MetricsPage, IsRenderedOnceAndThenServedAsTheSameBytes) {
  MetricsPage page = PageOf(HealthyGpu());
  const net::HttpResponse first = page.Answer(kText, {});
  EXPECT_EQ(page.Answer(kText, {}).body, first.body);
}

TEST(MetricsPage, TheContentTypeIsOneThatWasAskedFor) {
  const auto type_for = [](const char* accept) {
    const net::HttpRequest request{.method = "GET", .path = "/metrics", .accept = accept};
    return PageOf(HealthyGpu()).Answer(request, {}).content_type;
  };
  const std::string open = "application/openmetrics-text; version=1.0.0; charset=utf-8";
  EXPECT_EQ(type_for("application/openmetrics-text;version=1.0.0,text/plain;q=0.5"), open);
  EXPECT_EQ(type_for("application/openmetrics-text; version=0.0.1,text/plain;q=0.5"), open);
  EXPECT_EQ(type_for("application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.5,"
                     "text/plain;version=1.0.0;escaping=allow-utf-8;q=0.3"),
            open + "; escaping=underscores");
  EXPECT_EQ(type_for("application/openmetrics-text;version=2.0.0,text/plain;version=0.0.4;q=0.5,"
                     "application/openmetrics-text;version=1.0.0;q=0.1"),
            "text/plain; version=0.0.4; charset=utf-8");
}

TEST(MetricsPage, AMissingValueHasNoSeriesAndNoFamily) {
  EXPECT_THAT(Body(HealthyGpu(), kText), Not(HasSubstr("temperature")));
}

TEST(MetricsPage, CountersAreNamedAsEachFormatDemands) {
  const std::string sample = "\ngpuward_energy_joules_total{gpu=\"1\",uuid=\"GPU-1\"} 12.5\n";
  EXPECT_THAT(Body(HealthyGpu(), kText),
              HasSubstr("# TYPE gpuward_energy_joules_total counter" + sample));
  EXPECT_THAT(Body(HealthyGpu(), kText),
              HasSubstr("# TYPE DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION counter\n"));
  const std::string open = Body(HealthyGpu(), kOpenMetrics);
  EXPECT_THAT(open, HasSubstr("# TYPE gpuward_energy_joules counter" + sample));
  EXPECT_THAT(open, HasSubstr("# TYPE DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION unknown\n"));
  EXPECT_THAT(open, testing::EndsWith("\n# EOF\n"));
}

TEST(MetricsPage, TheDcgmDialectHasTheExportersLabelsInItsOrder) {
  EXPECT_THAT(Body(HealthyGpu(), kText),
              HasSubstr("DCGM_FI_DEV_POWER_USAGE{gpu=\"1\",UUID=\"GPU-1\",pci_bus_id=\"00000000:1A:"
                        "00.0\",device=\"nvidia1\","
                        "modelName=\"H100\",Hostname=\"n\",hostname=\"n\",DCGM_FI_DRIVER_VERSION="
                        "\"590\"} 71.250000\n"));
}

TEST(MetricsPage, ComputeInstancesDoNotCountTheirSharedMemoryTwice) {
  Gpu gpu = HealthyGpu();
  Readings readings;
  readings[Metric::kMemoryUsed] = 1 << 30;
  readings[Metric::kRunningProcesses] = 1;
  gpu.sample.partitions = {{"MIG-a", "1c.2g.20gb", 3, 0, readings},
                           {"MIG-b", "1c.2g.20gb", 3, 1, readings}};
  const std::string body = Body(gpu, kText);
  const std::string labels = R"({gpu="1",uuid="GPU-1",partition_uuid="MIG-)";
  EXPECT_THAT(body, HasSubstr("gpuward_partition_memory_used_bytes" + labels + "a"));
  EXPECT_THAT(body, Not(HasSubstr("gpuward_partition_memory_used_bytes" + labels + "b")));
  EXPECT_THAT(body, HasSubstr("gpuward_partition_running_processes" + labels + "b"));
  EXPECT_THAT(body, HasSubstr(R"(GPU_I_PROFILE="2g.20gb",GPU_I_ID="3")"));
  EXPECT_EQ(body.find("DCGM_FI_DEV_FB_USED{"), body.rfind("DCGM_FI_DEV_FB_USED{"));
}

std::string AmdBody(Gpu gpu) {
  gpu.vendor = Vendor::kAmd;
  return *PageOf(gpu).Answer(kText, {.amd = true}).body;
}

TEST(MetricsPage, AmdsHelpNamesTheUnitOfItsValue) {
  EXPECT_THAT(AmdBody(HealthyGpu()),
              testing::ContainsRegex("microjoules.\n# TYPE gpu_energy_consumed gauge\n"
                                     "gpu_energy_consumed[^\n]* 12500000\n"));
}

TEST(MetricsPage, AmdsTotalOfErrorsIsMissingIfOneBlockCannotBeRead) {
  Gpu gpu = HealthyGpu();
  gpu.sample.readings[Metric::kEccCorrectedVolatile] = 3;
  EXPECT_THAT(AmdBody(gpu), testing::ContainsRegex("\ngpu_ecc_correct_total[^\n]* 3\n"));
  gpu.sample.readings[Metric::kComputeCorrected] = Absent(Missing::kError);
  EXPECT_THAT(AmdBody(gpu), Not(HasSubstr("gpu_ecc_correct_total")));
}

TEST(MetricsPage, AnAmdGpuThatHasDisappearedIsUnhealthyAndHasNoId) {
  const std::string body = AmdBody({.identity = {"GPU-1"}, .health = Health::kLost});
  EXPECT_THAT(body, testing::ContainsRegex("\ngpu_health.gpu_uuid=[^\n]* 0\n"));
  EXPECT_THAT(body, HasSubstr("gpu_nodes_total{hostname=\"n\"} 0\n"));
}

TEST(MetricsPage, AnAmdDeviceHasOneSeriesThatNamesItsFirstJobAndItsFirstPod) {
  Gpu gpu = HealthyGpu();
  gpu.sample.partitions = {{.uuid = "a"}, {.uuid = "b", .gpu_instance = 1}};
  gpu.claims = {{{OwnerKind::kPod, "1", "ml", "first", "main"}, "b"},
                {{OwnerKind::kPod, "2", "ml", "second", "main"}, "b"},
                {{OwnerKind::kSlurm, "42"}}};
  const std::string body = AmdBody(gpu);
  EXPECT_THAT(body, testing::ContainsRegex("\ngpu_health[^\n]*uuid=.a.[^\n]*job_id=.42.. 1\n"));
  EXPECT_THAT(body, HasSubstr(R"(job_id="42",pod="first",namespace="ml",container="main"} 1)"));
  EXPECT_THAT(body, Not(testing::ContainsRegex("\ngpu_[^\n]*second")));
}

std::string Xpum2Body(Gpu gpu) {
  gpu.vendor = Vendor::kIntel;
  return *PageOf(gpu).Answer(kText, {.xpum2 = true}).body;
}

TEST(MetricsPage, XpuManager2sEccStatusIsOneOnlyIfEccIsKnownToBeOff) {
  Gpu gpu = HealthyGpu();
  EXPECT_THAT(Xpum2Body(gpu), Not(HasSubstr("hw_status")));
  gpu.sample.readings[Metric::kEccEnabled] = 0;
  EXPECT_THAT(Xpum2Body(gpu), HasSubstr(R"(hw_state="ecc_disabled"} 1)"));
  gpu.sample.readings[Metric::kEccEnabled] = 1;
  EXPECT_THAT(Xpum2Body(gpu), HasSubstr(R"(hw_state="ecc_disabled"} 0)"));
}

TEST(MetricsPage, XpuManager2sFirmwareVersionsAreEncodedAsInAUrl) {
  Gpu gpu = HealthyGpu();
  gpu.sample.attributes = {{"amc_firmware_version", "6.8"}, {"gfx_firmware_version", "a b,c:1"}};
  EXPECT_THAT(Xpum2Body(gpu), HasSubstr(R"(hw_firmware_version="0:amc::6.8,1:gfx::a+b%2Cc%3A1")"));
}

TEST(LabelSet, AnyBytesStayOneValue) {
  EXPECT_EQ(LabelSet().Add("name", "a\"} 1\nb\\\x1b\xff").Text(),
            "name=\"a\\\"} 1\\nb\\\\\uFFFD\uFFFD\"");
}

}  // namespace
}  // namespace gpuward::exporter
