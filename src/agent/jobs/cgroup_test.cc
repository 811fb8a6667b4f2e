#include "agent/jobs/cgroup.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

/// In `text` and in the result, C stands for a container's ID and P for a pod's UID.
std::string OwnersOf(std::string_view text) {
  const std::string container(64, 'e');
  const std::string dashed = "1f0c2e4a-5b6d-4e7f-8a9b-0c1d2e3f4a5b";
  const std::string file =
      fmt::format(fmt::runtime(text), fmt::arg("C", container), fmt::arg("P", dashed),
                  fmt::arg("P_", "1f0c2e4a_5b6d_4e7f_8a9b_0c1d2e3f4a5b"));
  std::string found;
  for (const Owner& owner : OwnersInCgroups(file)) {
    std::string id = owner.id == container ? "C" : owner.id;
    if (id == dashed) id = "P";
    found += fmt::format("{} {}{};", EnumName(owner.kind), id,
                         owner.container_id == container ? " C" : "");
  }
  return found;
}

TEST(Cgroups, Slurm) {
  EXPECT_EQ(OwnersOf("7:blkio:/\n6:freezer:/slurm_node1/uid_0/job_2/step_0\n0::/\n"), "slurm 2;");
  EXPECT_EQ(OwnersOf("3:cpu,cpuacct:/slurm/uid_1000/job_4711/step_batch/task_0"), "slurm 4711;");
  EXPECT_EQ(OwnersOf("0::/system.slice/n1_slurmstepd.scope/job_7/step_extern/user/task_special"),
            "slurm 7;");
  EXPECT_EQ(OwnersOf("0::/system.slice/slurmstepd.scope/s8FXJCEZ0RS600/step_0/user"),
            "slurm s8FXJCEZ0RS600;");
  EXPECT_EQ(OwnersOf("0::/system.slice/slurmstepd.scope/system"), "");
  EXPECT_EQ(OwnersOf("0::/other/job_7"), "");
}

TEST(Cgroups, AUserCannotPoseAsAJobInTheirOwnSubtree) {
  EXPECT_EQ(OwnersOf("0::/user.slice/user-1.slice/user@1.service/slurmstepd.scope/job_7"), "");
}

TEST(Cgroups, NeitherAUserNorAPodCanPoseAsAnotherPod) {
  EXPECT_EQ(OwnersOf("0::/user.slice/user@1.service/kubepods/pod{P}/{C}"), "container C;");
  EXPECT_EQ(OwnersOf("0::/kubepods/pod{P}/{C}/pod0123456789abcdef0123456789abcdef/{C}"),
            "pod P C;");
}

TEST(Cgroups, Torque) {
  EXPECT_EQ(OwnersOf("4:devices:/torque/12[3].head.org/R0.t0"), "torque 12[3].head.org;");
}

TEST(Cgroups, PbsPro) {
  for (const char* text :
       {"4:devices:/pbs_jobs.service/jobid/1234.head", "4:cpuset:/pbspro.service/jobid/1234.head",
        "4:devices:/pbspro/1234.head", "4:memory:/site.service/jobid/1234.head/child",
        "4:devices:/pbspro.slice/pbspro-1234.head.slice",
        "4:devices:/pbs_jobs.service/jobid/1234.head.orphan"})
    EXPECT_EQ(OwnersOf(text), "pbs 1234.head;") << text;
  for (const char* text : {"4:devices:/pbs_jobs.service/jobid/12[3].head-1",
                           R"(4:devices:/pbspro.slice/pbspro-12\x5b3\x5d.head\x2d1.slice)"})
    EXPECT_EQ(OwnersOf(text), "pbs 12[3].head-1;") << text;
  EXPECT_EQ(OwnersOf("0::/pbs_jobs.service/jobs/1234.1/3"), "pbs 1234.1;");
  for (const char* text : {"0::/pbs_jobs.service/jobid", "0::/system.slice/pbs.service",
                           "0::/ci.service/jobs/7", "0::/pbspro.slice/pbspro.slice",
                           "0::/user.slice/user@1.service/pbs_jobs.service/jobid/7.head"})
    EXPECT_EQ(OwnersOf(text), "") << text;
}

TEST(Cgroups, PbsProAbbreviatesAJobIdOnlyToNumbers) {
  EXPECT_TRUE(MayAbbreviatePbsJobId("12", "12.head"));
  EXPECT_TRUE(MayAbbreviatePbsJobId("12.4", "12[3].head"));
  EXPECT_FALSE(MayAbbreviatePbsJobId("12.1", "123.head"));
  EXPECT_FALSE(MayAbbreviatePbsJobId("12[4].head", "12[3].head"));
}

TEST(Cgroups, Kubernetes) {
  for (const char* text :
       {"0::/kubepods/pod{P}/{C}", "4:memory:/kubepods/besteffort/pod{P}/{C}",
        "0::/../../kubepods/burstable/pod{P}/{C}",
        ("0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{P_}.slice/"
         "cri-containerd-{C}.scope"),
        "0::/kubepods.slice/kubepods-pod{P_}.slice/crio-{C}.scope/container",
        "0::/system.slice/containerd.service/kubepods-burstable-pod{P_}.slice:cri-containerd:{C}",
        "0::/docker/{C}/kubepods/pod{P}/{C}"})
    EXPECT_EQ(OwnersOf(text), "pod P C;") << text;
  EXPECT_EQ(OwnersOf("0::/kubepods/pod0123456789abcdef0123456789abcdef/{C}"),
            "pod 0123456789abcdef0123456789abcdef C;");
}

TEST(Cgroups, DockerAndPodman) {
  for (const char* text :
       {"0::/docker/{C}", "0::/system.slice/docker-{C}.scope",
        "0::/machine.slice/libpod-{C}.scope/container", "0::/libpod_parent/libpod-{C}",
        "0::/user.slice/user-1.slice/user@1.service/user.slice/libpod-{C}.scope"})
    EXPECT_EQ(OwnersOf(text), "container C;") << text;
  EXPECT_EQ(OwnersOf("0::/machine.slice/libpod-conmon-{C}.scope"), "");
  EXPECT_EQ(OwnersOf("0::/slurm/uid_1/job_3/step_0/libpod-payload-{C}"), "slurm 3;container C;");
}

}  // namespace
}  // namespace gpuward::agent
