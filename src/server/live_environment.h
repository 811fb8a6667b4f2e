// The `ConnectionEnvironment` of a running server. Use it on the event loop's thread only.
#pragma once

#include "server/nodes/environment.h"
#include "server/records/record_service.h"
#include "server/replicas/registry_sync.h"
#include "server/replicas/relay.h"

namespace gpuward::server {

class LiveEnvironment final : public ConnectionEnvironment {
 public:
  /// The relay needs the connections, so it is made later. It must exist once the loop runs.
  LiveEnvironment(net::EventLoop& loop, RegistrySync& registry_sync,
                  DatabaseWorker& database_worker, RecordService& records,
                  net::CertificateAuthority authority, std::optional<ReplicaRelay>& relay)
      : loop_(loop),
        registry_sync_(registry_sync),
        database_worker_(database_worker),
        records_(records),
        authority_(std::move(authority)),
        relay_(relay),
        signing_queue_(loop) {}

  std::chrono::nanoseconds Now() const override { return SinceBoot(); }
  WallTime WallNow() const override { return std::chrono::system_clock::now(); }

  TimerHandle After(std::chrono::nanoseconds delay, net::Task task) override {
    auto timer = std::make_shared<net::Timer>(loop_, std::move(task));
    timer->After(delay);
    return timer;
  }

  void SaveStatus(const std::string& name, bool significant) override {
    registry_sync_.MarkChanged(name, significant);
  }

  net::AwaitCallback<Result<>> RefreshRegistry() override {
    return registry_sync_.CatchUp(database_worker_);
  }

  net::AwaitCallback<Result<>> EditSpec(std::string name,
                                        std::function<bool(NodeSpec&)> edit) override {
    return database_worker_.Run(
        [name = std::move(name), edit = std::move(edit)](FleetStore& database) {
          return database.ChangeNodes([&]() -> Result<> {
            NodeSpec spec = TRY(database.GetNode(name)).spec;
            return edit(spec) ? database.PutSpec(name, spec) : Result<>();
          });
        });
  }

  net::AwaitCallback<Result<std::vector<Receipt>>> StoreNodeReceipts(
      std::string name, std::vector<Receipt> receipts) override {
    return database_worker_.Run(
        [name = std::move(name), receipts = std::move(receipts)](FleetStore& database) {
          return database.StoreNodeReceipts(name, receipts);
        });
  }

  net::AwaitCallback<Result<std::vector<Receipt>>> OpenReceipts() override {
    return database_worker_.Run([](FleetStore& database) { return database.OpenReceipts(); });
  }

  void StoreRecords(std::string name, wire::RecordBatch batch,
                    RecordService::BatchCallback done) override {
    records_.Store({std::move(name), std::move(batch)}, std::move(done));
  }

  net::AwaitCallback<Result<std::string>> IssueCertificate(net::PeerIdentity node,
                                                           std::chrono::seconds life) override {
    return signing_queue_.Run([authority = authority_, node = std::move(node), life] {
      return authority.IssueForNode(node.name, node.public_der, life);
    });
  }

  void AskOtherReplica(const NodeEntry& entry, const wire::NodeQuery& query,
                       QueryCallback done) override {
    relay_->AskOtherReplica(entry, query, std::move(done));
  }

 private:
  net::EventLoop& loop_;
  RegistrySync& registry_sync_;
  DatabaseWorker& database_worker_;
  RecordService& records_;
  net::CertificateAuthority authority_;
  std::optional<ReplicaRelay>& relay_;
  net::BackgroundQueue signing_queue_;
};

}  // namespace gpuward::server
