#include "agent/notifications/node_notifications.h"

#include <algorithm>

#include "agent/fleet/holders.h"
#include "base/system/random.h"
#include "store/sqlite.h"

namespace gpuward::agent {
namespace {

using notify::NotificationStore;

constexpr std::int32_t kApplicationId = 0x4750554E;  // "GPUN"
constexpr std::array kMigrations{notify::kCreateTables};
constexpr std::int64_t kMaxIncidentsInMessage = 200;
// The node's state is not stored under its name, which may change.
constexpr const char* kOwnKey = "this node";

Result<> StoreTargets(NotificationStore& store, std::span<const config::NotifyTarget> targets) {
  for (const notify::TargetQueue& stored : TRY(store.Targets())) {
    if (std::ranges::count(targets, stored.target.name, &config::NotifyTarget::name) == 0)
      TRY(store.RemoveTarget(stored.target.name));
  }
  for (const config::NotifyTarget& target : targets) {
    TRY(store.PutTarget({.name = target.name,
                         .format = target.format,
                         .on = target.on,
                         .created = std::chrono::system_clock::now()},
                        {.url_file = target.url_file}));
  }
  return {};
}

}  // namespace

/// Opens the file and stores the config's targets before any other work. Each later piece of work
/// tries again if that has failed.
class NodeNotifications::Database {
 public:
  explicit Database(std::string path) : path_(std::move(path)) {}

  void SetTargets(std::vector<config::NotifyTarget> targets) { unstored_ = std::move(targets); }

  Result<> Run(const notify::Notifier::StoreWork& work) {
    if (!sql_) {
      auto opened = TRY(store::SqliteDatabase::Open(path_, {kApplicationId, kMigrations}));
      TRY(opened->MakeWritable());
      sql_ = std::move(opened);
    }
    NotificationStore store(*sql_);
    if (const auto& targets = unstored_)
      TRY(sql_->Transact(true, [&] { return StoreTargets(store, *targets); }));
    unstored_.reset();
    return work(store);
  }

 private:
  std::string path_;
  std::unique_ptr<store::SqliteDatabase> sql_;
  std::optional<std::vector<config::NotifyTarget>> unstored_;
};

NodeNotifications::NodeNotifications(net::EventLoop& loop, std::string database,
                                     std::string sysroot, net::Task publish_soon)
    : loop_(loop),
      path_(std::move(database)),
      sysroot_(std::move(sysroot)),
      publish_soon_(std::move(publish_soon)) {}

NodeNotifications::~NodeNotifications() {
  if (queue_) queue_->Drain(std::chrono::seconds(3));
}

void NodeNotifications::Configure(const std::vector<config::NotifyTarget>& targets) {
  if (path_.empty() || std::exchange(targets_, targets) == targets) return;
  if (!database_) database_ = std::make_shared<Database>(path_);
  net::BackgroundQueue& queue = queue_ ? *queue_ : queue_.emplace(loop_);
  queue.Post([database = database_, targets] { database->SetTargets(targets); }, [] {});
  if (notifier_) {
    notifier_->ReloadTargets();
    return;
  }
  const auto in_store = [&queue, database = database_](notify::Notifier::StoreWork work) {
    return queue.Run([database, work = std::move(work)] { return database->Run(work); });
  };
  notifier_.emplace(loop_,
                    notify::Notifier::Setup{.in_store = in_store,
                                            .id = RandomHex(8),
                                            .max_incidents_in_message = kMaxIncidentsInMessage,
                                            .sysroot = sysroot_,
                                            .on_warnings_changed = publish_soon_});
}

void NodeNotifications::OnPublished(const Node& node, std::span<const Job> jobs) {
  if (!notifier_ || !node.ready) return;
  const auto summary = std::make_shared<NodeSummary>(SummarizeNode(node));
  AddHolders(*summary, node, jobs, true);
  notifier_->Observe(
      kOwnKey,
      {.name = node.name, .summary = summary, .drained_by_operator = node.drain.by_operator});
}

std::vector<NotificationTarget> NodeNotifications::Targets() const {
  return notifier_ ? notifier_->Targets() : std::vector<NotificationTarget>();
}

void NodeNotifications::AddWarnings(std::vector<std::string>& warnings) const {
  if (notifier_) std::ranges::copy(notifier_->Warnings(), std::back_inserter(warnings));
}

}  // namespace gpuward::agent
