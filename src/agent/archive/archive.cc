#include "agent/archive/archive.h"

#include "base/log.h"

namespace gpuward::agent {

Archive::Archive(net::EventLoop& loop, std::string path, net::Task on_change)
    : on_change_(std::move(on_change)),
      ledger_(std::make_shared<Ledger>(std::move(path))),
      errands_(loop) {}

Archive::~Archive() { errands_.Drain(std::chrono::seconds(3)); }

Ledger::Stored Archive::Load() {
  Ledger::Stored stored = ledger_->Load();
  trouble_ = ledger_->Trouble();
  return stored;
}

void Archive::Post(std::function<void(Ledger&)> work, net::Task done) {
  errands_.Fetch(
      [ledger = ledger_, work = std::move(work)] {
        work(*ledger);
        return ledger->Trouble();
      },
      [this, done = std::move(done)](const std::string& trouble) {
        if (std::exchange(trouble_, trouble) != trouble) {
          if (trouble_.empty()) LogInfo("history, jobs and events are being stored again");
          on_change_();
        }
        done();
      });
}

}  // namespace gpuward::agent
