#include "notify/notifier.h"

#include <gtest/gtest.h>

#include "store/sqlite.h"

namespace gpuward::notify {
namespace {

using namespace std::chrono_literals;

// The targets have no address, so their messages stay queued.
class NotifierTest : public testing::Test {
 protected:
  NotifierTest() {
    EXPECT_TRUE(sql->Script(std::string(kCreateTables)));
    AddTarget("all", "");
    AddTarget("rack2", "gpu[20-29]");
  }

  void AddTarget(std::string name, std::string hosts) {
    EXPECT_TRUE(store.PutTarget(
        {.name = std::move(name), .on = DefaultNotificationKinds(), .hosts = std::move(hosts)},
        {}));
  }

  std::unique_ptr<Notifier> Start(const std::string& id) {
    running.insert(id);
    const auto in_store = [this](Notifier::StoreWork work) {
      return net::AwaitCallback<Result<>>([this, work = std::move(work)](const auto& done) {
        done(database_works ? work(store) : Fail("the disk is full"));
      });
    };
    return std::make_unique<Notifier>(
        loop, Notifier::Setup{.in_store = in_store,
                              .id = id,
                              .is_running = [this](store::SqlConnection&, const std::string& other)
                                  -> Result<bool> { return running.contains(other); },
                              .sysroot = "/",
                              .on_warnings_changed = [] {}});
  }

  /// Runs the steps in order. Before and after each, the notifiers get enough turns of the loop to
  /// do all that is due.
  void RunSteps(const std::vector<net::Task>& steps) {
    constexpr std::size_t kTurnsForStep = 10;
    std::size_t turns = 0;
    net::Timer timer(loop, [&] {
      const std::size_t done = ++turns / kTurnsForStep;
      if (done > steps.size()) {
        loop.Stop();
        return;
      }
      if (turns % kTurnsForStep == 0) steps[done - 1]();
      timer.After(0s);
    });
    timer.After(0s);
    loop.Run();
  }

  static void ShowFault(Notifier& notifier) {
    const NodeSummary summary{.gpus = {{.identity = {"GPU-0"}, .health = Health::kFailed}}};
    notifier.Observe("gpu01", {"gpu01", std::make_shared<NodeSummary>(summary)});
  }

  std::size_t Pending(const std::string& target) { return store.Pending(target, 99)->size(); }

  std::unique_ptr<store::SqliteDatabase> sql = store::SqliteDatabase::OpenTemporary().value();
  NotificationStore store{*sql};
  net::EventLoop loop;
  std::set<std::string> running;
  bool database_works = true;
};

TEST_F(NotifierTest, AFaultIsQueuedOnceAcrossReplicasAndRestarts) {
  auto first = Start("first");
  const auto second = Start("second");
  ShowFault(*first);
  ShowFault(*second);
  const auto stop_first = [&] {
    EXPECT_EQ(store.CurrentSender()->id, "first");
    first.reset();
    running.erase("first");
    second->ReloadTargets();
  };
  RunSteps({stop_first});
  EXPECT_EQ(store.CurrentSender()->id, "second");
  EXPECT_EQ(Pending("all"), 1U);
  EXPECT_EQ(Pending("rack2"), 0U);
  AddTarget("new", "");
  EXPECT_EQ(Pending("new"), 1U);
}

TEST_F(NotifierTest, AReplicaThatHasBeenReplacedQueuesNothing) {
  const auto first = Start("first");
  const auto replace_it = [&] {
    EXPECT_EQ(store.CurrentSender()->id, "first");
    running.insert("second");
    EXPECT_TRUE(store.ReplaceSender(store.CurrentSender()->term, "second"));
    ShowFault(*first);
  };
  RunSteps({replace_it});
  EXPECT_EQ(Pending("all"), 0U);
}

TEST_F(NotifierTest, AFaultThatCouldNotBeStoredIsQueuedLater) {
  const auto notifier = Start("first");
  const auto fill_disk = [&] {
    database_works = false;
    ShowFault(*notifier);
    notifier->Announce("stop 1", "repair has stopped", "look");
  };
  const auto free_disk = [&] {
    EXPECT_TRUE(notifier->Warnings().at(0).ends_with("the disk is full"));
    database_works = true;
    notifier->ReloadTargets();
  };
  RunSteps({fill_disk, free_disk});
  EXPECT_EQ(Pending("all"), 2U);
  EXPECT_TRUE(notifier->CanStore());
}

TEST_F(NotifierTest, AnAnnouncementReachesEveryTargetOnce) {
  const auto first = Start("first");
  const auto second = Start("second");
  second->Announce("stop 1", "repair has stopped", "look");
  const auto announce_again = [&] {
    EXPECT_EQ(Pending("rack2"), 1U);
    first->Announce("stop 1", "repair has stopped", "look");
    first->Announce("stop 2", "repair has stopped", "look");
  };
  RunSteps({announce_again});
  EXPECT_EQ(Pending("all"), 2U);
}

}  // namespace
}  // namespace gpuward::notify
