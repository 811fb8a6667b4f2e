// The tables in which the server keeps its nodes' records: jobs, daily usage, events, test results
// and cards. With SQLite they are in a file of their own, so that writing them never delays a
// command. With PostgreSQL they share the fleet's database, and have their own version.
#pragma once

#include <string>

#include "store/connection.h"

namespace gpuward::server {

store::SqlSchema RecordSchema();

/// Returns the path of the records' file that belongs to the fleet's SQLite file.
inline std::string RecordFileOf(const std::string& fleet_file) { return fleet_file + ".records"; }

}  // namespace gpuward::server
