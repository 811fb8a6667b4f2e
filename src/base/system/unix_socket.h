// Unix stream sockets, whose paths may be longer than `sun_path`. All descriptors are non-blocking.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward {

/// Creates a listening socket, which replaces whatever is at `path`. Anybody who can reach the
/// directory may connect.
Result<Fd> ListenUnix(const std::string& path);

/// Connects to the socket without waiting. It fails with `EAGAIN` if the listener's queue is full,
/// which happens when the listener is alive but has stopped accepting.
Result<Fd> ConnectUnix(const std::string& path);

std::optional<uid_t> PeerUser(int socket);

/// Returns the groups that the peer had when it connected. Before Linux 4.13, only the primary
/// group is available.
std::vector<gid_t> PeerGroups(int socket);

}  // namespace gpuward
