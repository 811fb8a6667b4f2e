// Holds one signal's requests until the receiver has taken them, and decides how long to wait after
// a failure. It does no I/O and reads no clock.
#pragma once

#include <list>

#include "export/otlp/encoding.h"
#include "export/otlp/outcome.h"
#include "model/otlp.h"

namespace gpuward::exporter::otlp {

class RetryQueue {
 public:
  /// Beyond this, the oldest requests are dropped. The newest one is always kept.
  static constexpr std::size_t kMaxBytes = std::size_t{4} << 20;

  explicit RetryQueue(OtlpSignal signal) : status_{signal} {}

  /// Log records that wait together are joined into one request.
  void Add(Batch batch);

  /// Returns the body to send next, which is valid until `Finish`. Returns null if nothing waits,
  /// or if a request is still under way.
  const std::string* Start();

  /// Ends the request that is under way. Returns how long to wait before the next one.
  std::chrono::nanoseconds Finish(const Outcome& outcome);

  /// Makes the next wait as short as the first, and withdraws the warning.
  void ForgetFailures();

  const OtlpStatus& Status() const { return status_; }

  /// Says why data is being lost or held up. It is empty until data has been lost, or several
  /// requests have failed in a row, so that a receiver's restart causes no warning.
  const std::string& Warning() const { return warning_; }

 private:
  void DropOldest();
  void Remove(std::list<Batch>::iterator batch, std::int64_t sent_items);

  std::list<Batch> batches_;
  std::size_t bytes_ = 0;
  bool first_is_under_way_ = false;
  bool first_was_started_ = false;  // A request that is sent again must be the same request.
  int retries_ = 0;
  OtlpStatus status_;
  std::string warning_;
};

}  // namespace gpuward::exporter::otlp
