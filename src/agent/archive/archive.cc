#include "agent/archive/archive.h"

#include "base/log.h"

namespace gpuward::agent {

Archive::Archive(net::EventLoop& loop, std::string path, net::Task on_change)
    : loop_(loop),
      on_change_(std::move(on_change)),
      ledger_(std::make_shared<Ledger>(std::move(path))) {}

Archive::~Archive() { worker_.Drain(std::chrono::seconds(3)); }

Ledger::Stored Archive::Load() {
  Ledger::Stored stored = ledger_->Load();
  trouble_ = ledger_->Trouble();
  return stored;
}

void Archive::Post(std::function<void(Ledger&)> work, net::Task done) {
  const auto trouble = std::make_shared<std::string>();
  done_.push_back(std::move(done));
  const net::Task finish = loop_.Waker([this, trouble] {
    if (std::exchange(trouble_, *trouble) != *trouble) {
      if (trouble_.empty()) LogInfo("history, jobs and events are being stored again");
      on_change_();
    }
    const net::Task next = std::move(done_.front());
    done_.pop_front();
    next();
  });
  worker_.Post([ledger = ledger_, work = std::move(work), trouble, finish] {
    work(*ledger);
    *trouble = ledger->Trouble();
    finish();
  });
}

}  // namespace gpuward::agent
