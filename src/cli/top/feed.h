// What keeps the scene current. Opening one waits for the first answer, so that a mistake is an
// ordinary error. After that nothing waits, however slow the agent or the server is.
#pragma once

#include <memory>

#include "cli/commands/commands.h"
#include "cli/top/callback_queue.h"
#include "cli/top/top_data.h"
#include "cli/top/view_state.h"

namespace gpuward::cli::top {

class Feed {
 public:
  virtual ~Feed() = default;

  /// Asks for what the view needs, unless that is on its way. Answers come through the inbox.
  virtual void Supply(const View& view) = 0;
};

Result<std::unique_ptr<Feed>> OpenLocalFeed(const Invocation& invocation, Inbox& inbox,
                                            Scene& scene);
Result<std::unique_ptr<Feed>> OpenFleetFeed(const Invocation& invocation, Inbox& inbox,
                                            Scene& scene);

}  // namespace gpuward::cli::top
