// The feeds that keep `TopData` current: one for this node, and one for the fleet. Opening a feed
// waits for the first answer, so that a mistake is reported as an ordinary error. After that,
// requests run on worker threads and the main thread never waits for them.
#pragma once

#include <memory>

#include "cli/options.h"
#include "cli/top/callback_queue.h"
#include "cli/top/top_data.h"
#include "cli/top/view_state.h"

namespace gpuward::cli::top {

class DataFeed {
 public:
  virtual ~DataFeed() = default;

  /// Requests the data that the view needs, unless a request is already pending. Each answer
  /// updates `TopData` through the callback queue. Call this on the main thread.
  virtual void Update(const ViewState& view) = 0;
};

Result<std::unique_ptr<DataFeed>> OpenLocalFeed(const CommonOptions& common,
                                                CallbackQueue& callbacks, TopData& data);
Result<std::unique_ptr<DataFeed>> OpenFleetFeed(const CommonOptions& common,
                                                CallbackQueue& callbacks, TopData& data);

}  // namespace gpuward::cli::top
