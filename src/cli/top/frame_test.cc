#include <algorithm>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "cli/top/keys.h"
#include "cli/top/panes.h"
#include "stated.h"

namespace gpuward::cli::top {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr double kGibi = 1 << 30;

/// Returns a node whose GPU n is n% busy, and runs the process with PID 100 + n.
Node NodeOf(int gpus, int partitions = 0) {
  Node node{.name = "gpu01",
            .time = WallTime(1000h),
            .taken_at = 1h,
            .max_age = 3s,
            .agent = {.pid_namespace = "ours"}};
  for (int i = 0; i < gpus; ++i) {
    Gpu& gpu =
        node.gpus.emplace_back(Gpu{.index = i, .identity = {fmt::format("GPU-{}", i), "H100"}});
    Sample& sample = gpu.sample;
    sample.read_at = node.taken_at;
    sample.readings[Metric::kUtilization] = i / 100.0;
    sample.readings[Metric::kMemoryUsed] = 20 * kGibi;
    sample.readings[Metric::kMemoryTotal] = 80 * kGibi;
    for (int p = 0; p < partitions; ++p)
      sample.partitions.push_back(
          {fmt::format("MIG-{}-{}", i, p), "1g.10gb", p, 0, sample.readings});
    sample.processes.push_back({.pid = 100U + i,
                                .memory_used_bytes = i * kGibi,
                                .name = "python",
                                .user = i == 1 ? "ada" : "bob",
                                .started_at = 1s,
                                .owners = {{OwnerKind::kSlurm, "42"}}});
  }
  return node;
}

struct Top : testing::Test {
  void ShowNode(Node node) {
    data.SetNode(std::move(node));
    UpdateCursors(data, view);
  }
  void ShowFleet(int count) {
    data.fleet = {.read_at = 1h, .max_age = 5s};
    for (int i = 0; i < count; ++i) {
      data.fleet->nodes.push_back({.name = fmt::format("n{:02}", i),
                                   .state = i == 1 ? NodeState::kDown : NodeState::kUp,
                                   .gpus = 8,
                                   .summary = SummarizeNode(NodeOf(8))});
    }
    view.page = TopPage::kFleet;
    UpdateCursors(data, view);
  }
  KeyEffect Type(std::initializer_list<KeyCode> keys) {
    KeyEffect last = KeyEffect::kNone;
    for (const KeyCode key : keys) last = HandleKey(key, data, view);
    return last;
  }
  std::string Frame() const { return DrawFrame(data, view).Text(); }

  TopData data{.now = 1h, .pid_namespace = "ours"};
  ViewState view{.size = {80, 24}, .unicode = false};
};

TEST_F(Top, EightGpusTheirGraphsAndProcessesFitEightyByTwentyFour) {
  ShowNode(NodeOf(8));
  EXPECT_THAT(Frame(),
              AllOf(ContainsRegex("7 H100 +ok +[|.]+ +7% [|.]+ +20.0/80 GiB"),
                    HasSubstr("Utilization"), ContainsRegex("101 ada .*slurm 42 +python")));
}

TEST_F(Top, SixtyFourGpusAreAllOnTheScreenAndAnUnhealthyOneStandsOut) {
  Node node = NodeOf(64);
  AddReason(node.gpus[40], {"xid_79", "it fell off the bus", "", {}, Health::kLost});
  ShowNode(node);
  EXPECT_THAT(Frame(), AllOf(ContainsRegex("63 [|.]+ 63%"), HasSubstr("40 lost"),
                             HasSubstr("GPU 40: it fell off the bus"), HasSubstr("python")));
  Type({kDown, kRight});
  EXPECT_EQ(view.gpus.cursor, "GPU-6");
}

TEST_F(Top, PartitionsFoldIntoTheirGpuWhereTheyDoNotFit) {
  ShowNode(NodeOf(8, 7));
  EXPECT_THAT(Frame(), AllOf(HasSubstr("PARTS"), Not(HasSubstr("MIG"))));
  Type({'p', kEnd});
  EXPECT_THAT(Frame(), AllOf(ContainsRegex(">.*MIG 6"), HasSubstr("of 64")));
  Type({'p'});
  EXPECT_EQ(view.gpus.cursor, "GPU-7");
}

TEST_F(Top, ReadingsExpireWhileNoAnswerComes) {
  ShowNode(NodeOf(2));
  data.AdvanceTo(1h + 10s);
  EXPECT_THAT(Frame(), AllOf(HasSubstr("STALE 10.0 s"), HasSubstr("Not known."),
                             Not(HasSubstr("%")), Not(HasSubstr(" ok "))));
}

TEST_F(Top, AGraphKeepsItsScaleOnceItsGpuIsSilent) {
  ShowNode(NodeOf(1));
  data.AdvanceTo(1h + 10s);
  Type({kEnter});
  EXPECT_THAT(Frame(), AllOf(ContainsRegex("Memory +stale"), HasSubstr("80.0 GiB|")));
}

TEST_F(Top, AMissingValueSortsLastInBothDirections) {
  Node node = NodeOf(3);
  node.gpus[1].sample.readings[Metric::kUtilization] = Absent(Missing::kError);
  ShowNode(node);
  Type({'s'});
  EXPECT_THAT(Frame(), ContainsRegex(" 2 H100.* 0 H100.* 1 H100 +ok +error"));
  Type({'r'});
  EXPECT_THAT(Frame(), ContainsRegex(" 0 H100.* 2 H100.* 1 H100 +ok +error"));
}

TEST_F(Top, AFilterKeepsTheRowsThatHaveEachWord) {
  ShowNode(NodeOf(3));
  Type({'\t', '/', 'A', 'd', ' ', 'p', 'q', kBackspace, kEnter});
  EXPECT_THAT(Frame(), AllOf(HasSubstr("101 ada"), Not(HasSubstr("bob"))));
  Type({kEscape});
  EXPECT_THAT(Frame(), HasSubstr("bob"));
}

TEST_F(Top, AKeyThatDoesNotFitInTheFilterIsIgnored) {
  const std::size_t limit = Limit("`top`'s filter");
  ShowNode(NodeOf(1));
  Type({'/'});
  for (std::size_t typed = 1; typed < limit; ++typed) Type({'a'});
  Type({U'é', 'b', 'c'});
  EXPECT_EQ(view.Focused().filter, std::string(limit - 1, 'a') + 'b');
}

TEST_F(Top, TheCursorStaysWithItsProcessWhileTheListMoves) {
  Node node = NodeOf(3);
  ShowNode(node);
  Type({'\t', kDown, 's'});
  node.gpus[1].sample.processes[0].memory_used_bytes = 70 * kGibi;
  ShowNode(node);
  EXPECT_EQ(Type({'x'}), KeyEffect::kConfirm);
  node.gpus[1].sample.processes[0].pid = 999;
  ShowNode(node);
  EXPECT_THAT(Frame(), HasSubstr("Send SIGTERM to 101?"));
  EXPECT_EQ(Type({'y'}), KeyEffect::kSignal);
  EXPECT_EQ(view.dialog_process.pid, 101);
}

TEST_F(Top, NoProcessInheritsTheCursorNotEvenOneWithTheSamePid) {
  Node node = NodeOf(3);
  ShowNode(node);
  Type({'\t'});
  node.gpus[0].sample.processes[0].started_at = 2s;
  ShowNode(node);
  EXPECT_EQ(Type({'x'}), KeyEffect::kNone);
  EXPECT_THAT(Frame(), HasSubstr("No process is selected"));
}

TEST_F(Top, OnlyYConfirms) {
  ShowNode(NodeOf(1));
  Type({'\t'});
  for (const KeyCode key : std::initializer_list<KeyCode>{kEnter, kEscape, 'n', 'x', 'q', ' '})
    EXPECT_EQ(Type({'x', key}), KeyEffect::kNone);
  EXPECT_EQ(Type({'y'}), KeyEffect::kNone);
}

TEST_F(Top, ANodeThatIsDownShowsNoneOfItsLastReadings) {
  ShowFleet(2);
  Type({kDown});
  EXPECT_THAT(Frame(), AllOf(HasSubstr("1 up, 1 down"), ContainsRegex(">n01 +down +- +- +- +- +-"),
                             ContainsRegex("7 H100 +stale"), Not(HasSubstr("GiB"))));
  data.AdvanceTo(2h);
  EXPECT_THAT(Frame(), AllOf(HasSubstr("STALE"), Not(HasSubstr("%")), Not(HasSubstr(" up "))));
}

TEST_F(Top, AFilterThatNamesAModelCountsOnlyThatModelsFreeGpus) {
  ShowFleet(1);
  NodeView& node = data.fleet->nodes[0];
  node.model = "H100";
  node.free = node.other_models = 1;
  node.summary.gpus[7].identity.name = "Radeon";
  node.summary.gpus[7].allocation = Allocation::kUnallocated;
  view.nodes.filter = "h100";
  EXPECT_THAT(Frame(), AllOf(HasSubstr("7 GPUs, 0 free"), HasSubstr(" 0/7 ")));
  view.nodes.filter = "radeon";
  EXPECT_THAT(Frame(), AllOf(HasSubstr("1 GPUs, 1 free"), HasSubstr(" 1/1 ")));
  view.nodes.filter = "n00";
  EXPECT_THAT(Frame(), HasSubstr("8 GPUs, 1 free"));
}

TEST_F(Top, TheSelectedNodesHoldersAreShownAndCanBeSearchedFor) {
  ShowFleet(3);
  std::vector<GpuSummary>& gpus = data.fleet->nodes[2].summary.gpus;
  gpus[0].holders = gpus[1].holders = {{OwnerKind::kSlurm, "42", "physics", "", "ada"}};
  gpus[5].holders = {{OwnerKind::kPod, "train-0", "", "ml"}};
  view.nodes.filter = "physics";
  UpdateCursors(data, view);
  EXPECT_THAT(Frame(), AllOf(HasSubstr("0-1 slurm 42 (ada, physics); 5 pod ml/train-0"),
                             Not(HasSubstr("n00"))));
}

TEST_F(Top, EveryPageDrawsAtEverySizeInAsciiAlone) {
  const std::vector<KeyCode> tour{'?', ' ',  '\t',   'x',    'n',    kEnter,  ' ',     '\t',
                                  'p', kEnd, kEnter, kEnd,   kRight, kEscape, 'p',     'g',
                                  '-', '/',  U'é',   kEnter, kEnter, kEscape, kEscape, kEnter};
  for (const Dimensions size :
       {Dimensions{0, 0}, {39, 9}, {40, 10}, {41, 30}, {80, 24}, {150, 11}, {133, 50}}) {
    for (const int gpus : {0, 1, 20}) {
      data = {.now = 1h, .pid_namespace = "ours"};
      view = {.size = size, .unicode = false};
      if (gpus != 1) ShowFleet(gpus);
      Node node = NodeOf(gpus, 2);
      node.name = "训\x1b[2J";
      ShowNode(node);
      for (const KeyCode key : tour) {
        Type({key});
        const std::string frame = Frame();
        ASSERT_EQ(frame.size(), (size.width + 1) * size.height);
        ASSERT_TRUE(
            std::ranges::all_of(frame, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
      }
    }
  }
}

}  // namespace
}  // namespace gpuward::cli::top
