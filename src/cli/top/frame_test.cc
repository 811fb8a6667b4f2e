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

/// GPU n is n% busy, and has the process 100 + n.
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
  void Give(Node node) {
    scene.Take(std::move(node));
    FollowCursors(scene, view);
  }
  void GiveFleet(int count) {
    scene.fleet = {.read_at = 1h, .max_age = 5s};
    for (int i = 0; i < count; ++i) {
      scene.fleet->nodes.push_back({.name = fmt::format("n{:02}", i),
                                    .state = i == 1 ? NodeState::kDown : NodeState::kUp,
                                    .gpus = 8,
                                    .summary = SummarizeNode(NodeOf(8))});
    }
    view.page = Page::kFleet;
    FollowCursors(scene, view);
  }
  Effect Type(std::initializer_list<Key> keys) {
    Effect last = Effect::kNone;
    for (const Key key : keys) last = Press(key, scene, view);
    return last;
  }
  std::string Frame() const { return DrawFrame(scene, view).Text(); }

  Scene scene{.now = 1h, .pid_namespace = "ours"};
  View view{.size = {80, 24}, .unicode = false};
};

TEST_F(Top, EightGpusTheirGraphsAndProcessesFitEightyByTwentyFour) {
  Give(NodeOf(8));
  EXPECT_THAT(Frame(),
              AllOf(ContainsRegex("7 H100 +ok +[|.]+ +7% [|.]+ +20.0/80 GiB"),
                    HasSubstr("Utilization"), ContainsRegex("101 ada .*python +slurm 42")));
}

TEST_F(Top, SixtyFourGpusAreAllOnTheScreenAndASickOneStandsOut) {
  Node node = NodeOf(64);
  AddReason(node.gpus[40], {"xid_79", "it fell off the bus", "", {}, Health::kLost});
  Give(node);
  EXPECT_THAT(Frame(), AllOf(ContainsRegex("63 [|.]+ 63%"), HasSubstr("40 lost"),
                             HasSubstr("GPU 40: it fell off the bus"), HasSubstr("python")));
  Type({kDown, kRight});
  EXPECT_EQ(view.gpus.cursor, "GPU-6");
}

TEST_F(Top, PartitionsFoldIntoTheirGpuWhereTheyDoNotFit) {
  Give(NodeOf(8, 7));
  EXPECT_THAT(Frame(), AllOf(HasSubstr("PARTS"), Not(HasSubstr("MIG"))));
  Type({'p', kEnd});
  EXPECT_THAT(Frame(), AllOf(ContainsRegex(">.*MIG 6"), HasSubstr("of 64")));
  Type({'p'});
  EXPECT_EQ(view.gpus.cursor, "GPU-7");
}

TEST_F(Top, ReadingsExpireWhileNoAnswerComes) {
  Give(NodeOf(2));
  scene.MoveTo(1h + 10s);
  EXPECT_THAT(Frame(), AllOf(HasSubstr("STALE 10.0 s"), HasSubstr("Not known."),
                             Not(HasSubstr("%")), Not(HasSubstr(" ok "))));
}

TEST_F(Top, AGraphKeepsItsScaleOnceItsGpuIsSilent) {
  Give(NodeOf(1));
  scene.MoveTo(1h + 10s);
  Type({kEnter});
  EXPECT_THAT(Frame(), AllOf(ContainsRegex("Memory +stale"), HasSubstr("80.0 GiB|")));
}

TEST_F(Top, AMissingValueSortsLastInBothDirections) {
  Node node = NodeOf(3);
  node.gpus[1].sample.readings[Metric::kUtilization] = Absent(Missing::kError);
  Give(node);
  Type({'s'});
  EXPECT_THAT(Frame(), ContainsRegex(" 2 H100.* 0 H100.* 1 H100 +ok +error"));
  Type({'r'});
  EXPECT_THAT(Frame(), ContainsRegex(" 0 H100.* 2 H100.* 1 H100 +ok +error"));
}

TEST_F(Top, AFilterKeepsTheRowsThatHaveEachWord) {
  Give(NodeOf(3));
  Type({'\t', '/', 'A', 'd', ' ', 'p', 'q', kBackspace, kEnter});
  EXPECT_THAT(Frame(), AllOf(HasSubstr("101 ada"), Not(HasSubstr("bob"))));
  Type({kEscape});
  EXPECT_THAT(Frame(), HasSubstr("bob"));
}

TEST_F(Top, AKeyThatDoesNotFitInTheFilterIsIgnored) {
  const std::size_t most = Limit("`top`'s filter");
  Give(NodeOf(1));
  Type({'/'});
  for (std::size_t typed = 1; typed < most; ++typed) Type({'a'});
  Type({U'é', 'b', 'c'});
  EXPECT_EQ(view.Focused().filter, std::string(most - 1, 'a') + 'b');
}

TEST_F(Top, TheCursorStaysWithItsProcessWhileTheListMoves) {
  Node node = NodeOf(3);
  Give(node);
  Type({'\t', kDown, 's'});
  node.gpus[1].sample.processes[0].memory_used_bytes = 70 * kGibi;
  Give(node);
  EXPECT_EQ(Type({'x'}), Effect::kAsk);
  node.gpus[1].sample.processes[0].pid = 999;
  Give(node);
  EXPECT_THAT(Frame(), HasSubstr("Send SIGTERM to 101?"));
  EXPECT_EQ(Type({'y'}), Effect::kSignal);
  EXPECT_EQ(view.subject.pid, 101);
}

TEST_F(Top, NoProcessInheritsTheCursorNotEvenOneWithTheSamePid) {
  Node node = NodeOf(3);
  Give(node);
  Type({'\t'});
  node.gpus[0].sample.processes[0].started_at = 2s;
  Give(node);
  EXPECT_EQ(Type({'x'}), Effect::kNone);
  EXPECT_THAT(Frame(), HasSubstr("No process is chosen"));
}

TEST_F(Top, OnlyYConfirms) {
  Give(NodeOf(1));
  Type({'\t'});
  for (const Key key : std::initializer_list<Key>{kEnter, kEscape, 'n', 'x', 'q', ' '})
    EXPECT_EQ(Type({'x', key}), Effect::kNone);
  EXPECT_EQ(Type({'y'}), Effect::kNone);
}

TEST_F(Top, ANodeThatIsDownShowsNoneOfItsLastReadings) {
  GiveFleet(2);
  Type({kDown});
  EXPECT_THAT(Frame(), AllOf(HasSubstr("1 up, 1 down"), ContainsRegex(">n01 +down +- +- +- +- +-"),
                             ContainsRegex("7 H100 +stale"), Not(HasSubstr("GiB"))));
  scene.MoveTo(2h);
  EXPECT_THAT(Frame(), AllOf(HasSubstr("STALE"), Not(HasSubstr("%")), Not(HasSubstr(" up "))));
}

TEST_F(Top, EveryPageDrawsAtEverySizeInAsciiAlone) {
  const std::vector<Key> tour{'?', ' ',  '\t',   'x',    'n',    kEnter,  ' ',     '\t',
                              'p', kEnd, kEnter, kEnd,   kRight, kEscape, 'p',     'g',
                              '-', '/',  U'é',   kEnter, kEnter, kEscape, kEscape, kEnter};
  for (const Size size :
       {Size{0, 0}, {39, 9}, {40, 10}, {41, 30}, {80, 24}, {150, 11}, {133, 50}}) {
    for (const int gpus : {0, 1, 20}) {
      scene = {.now = 1h, .pid_namespace = "ours"};
      view = {.size = size, .unicode = false};
      if (gpus != 1) GiveFleet(gpus);
      Node node = NodeOf(gpus, 2);
      node.name = "训\x1b[2J";
      Give(node);
      for (const Key key : tour) {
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
