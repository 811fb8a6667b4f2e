// Abstract Unix sockets, used as locks that all users of a network namespace share. A name has no
// file and no permissions, and is free again as soon as its last descriptor is closed. No call
// blocks, and no data is ever sent or received.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward {

/// Takes the name, and listens on it. The descriptor is empty if another socket has the name.
Result<Fd> ListenAbstract(std::string_view name);

/// The process that called `ListenAbstract`, according to the kernel. It may have exited since.
struct SocketListener {
  pid_t pid = 0;  ///< It is 0 if the process is unknown, or outside this PID namespace.
  std::optional<uid_t> uid = {};
};

/// Returns nothing if no socket listens on the name. Each call leaves a connection in the socket's
/// queue. While that queue is full, the listener is found but not identified.
std::optional<SocketListener> FindAbstractListener(std::string_view name);

/// Returns the rest of each name that starts with `prefix`, in no order.
Result<std::vector<std::string>> ListAbstractNames(std::string_view prefix);

}  // namespace gpuward
