// Unix stream sockets at paths of any length. All descriptors are non-blocking.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward {

/// Replaces whatever is at `path`. Anybody who can reach the directory may connect.
Result<Fd> ListenUnix(const std::string& path);

/// Never waits: fails with `EAGAIN` if the listener lives but has stopped accepting.
Result<Fd> ConnectUnix(const std::string& path);

std::optional<uid_t> PeerUser(int socket);
/// As they were when it connected. Before Linux 4.13, only its primary one.
std::vector<gid_t> PeerGroups(int socket);

}  // namespace gpuward
