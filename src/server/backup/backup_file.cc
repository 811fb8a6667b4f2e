#include "server/backup/backup_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/system/file.h"
#include "net/tls/certificates.h"
#include "server/backup/value_encoding.h"

namespace gpuward::server::backup {
namespace {

using store::SqlValue;

constexpr std::string_view kMagic = "gpuward backup ";
constexpr std::string_view kFirstLine = "gpuward backup 1\n";
constexpr std::size_t kHeadBytes = 5;
constexpr std::size_t kDigestBytes = 64;
// No row comes near this size. The limit keeps a damaged size from using up the memory.
constexpr std::size_t kMaxContentBytes = std::size_t{64} << 20;
constexpr const char* kUseAnother = "restore another backup";

enum class Kind : char { kHeader = 'H', kSchema = 'S', kTable = 'T', kRows = 'R', kEnd = 'E' };

class BlockWriter {
 public:
  explicit BlockWriter(std::function<Result<>(std::string_view)> write)
      : write_(std::move(write)) {}

  Result<> Write(Kind kind, std::string_view content) {
    if (content.size() > kMaxContentBytes) return Fail("a row is too large for a backup");
    std::string block = digest_ + static_cast<char>(kind);
    for (int shift = 0; shift < 32; shift += 8) block += static_cast<char>(content.size() >> shift);
    block += content;
    const std::size_t start = digest_.size();
    digest_ = net::Sha256(block);
    block += digest_;
    return write_(std::string_view(block).substr(start));
  }

  Result<> WriteValues(Kind kind, const std::vector<SqlValue>& values) {
    std::string content;
    for (const SqlValue& value : values) AppendValue(content, value);
    return Write(kind, content);
  }

 private:
  std::function<Result<>(std::string_view)> write_;
  std::string digest_;
};

Result<> WriteSchema(BlockWriter& writer, store::SqlSchema schema, const TableSource& source) {
  const SchemaLayout layout = TRY(LayoutOf(schema, source.version));
  TRY(writer.WriteValues(Kind::kSchema,
                         {schema.application_id, static_cast<std::int64_t>(source.version)}));
  for (const Table& table : layout.tables) {
    std::vector<SqlValue> names{table.name};
    names.insert(names.end(), table.columns.begin(), table.columns.end());
    TRY(writer.WriteValues(Kind::kTable, names));
    TRY(source.read_rows(table,
                         [&](std::string_view rows) { return writer.Write(Kind::kRows, rows); }));
  }
  return {};
}

class BackupReader final : public FleetSource {
 public:
  BackupReader(std::string path, Fd file) : path_(std::move(path)), file_(std::move(file)) {}

  /// Checks every block, notes where each table starts, and returns the time of the backup.
  Result<WallTime> Scan(std::span<const store::SqlSchema> known) {
    const std::string line = TRY(ReadAt(0, kFirstLine.size()));
    if (line != kFirstLine) {
      const char version = line[kMagic.size()];
      const char next = line.back();
      const bool later = (version > '1' && version <= '9') || (next >= '0' && next <= '9');
      return StartsLikeBackup(line) && later ? FromLaterRelease() : Damaged();
    }
    Position position{kFirstLine.size()};
    const std::chrono::milliseconds made_at(
        TRY(Integers(TRY(Next(position)), Kind::kHeader, 1))[0]);
    Block block = TRY(Next(position));
    while (block.kind != Kind::kEnd) {
      const std::vector<std::int64_t> numbers = TRY(Integers(block, Kind::kSchema, 2));
      const auto schema = std::ranges::find(known, numbers[0], &store::SqlSchema::application_id);
      const auto version = static_cast<std::size_t>(numbers[1]);
      if (schema == known.end() || version > schema->migrations.size()) return FromLaterRelease();
      StoredSchema& stored = schemas_[schema->application_id] = {version};
      block = TRY(Next(position));
      const SchemaLayout layout = TRY(LayoutOf(*schema, version));
      for (const Table& table : layout.tables)
        stored.tables[table.name] = TRY(ScanTable(table, block, position));
    }
    if (lseek(file_.Get(), 0, SEEK_END) != static_cast<off_t>(position.offset)) return Damaged();
    return WallTime(made_at);
  }

  Result<> Read(store::SqlSchema schema, const SourceVisitor& visit) override {
    StoredSchema& stored = schemas_[schema.application_id];
    return visit({stored.version,
                  [&](const Table& table, const RowsVisitor& visit_rows) -> Result<> {
                    for (Position position = stored.tables[table.name].start;;) {
                      const Block block = TRY(Next(position));
                      if (block.kind != Kind::kRows) return {};
                      TRY(visit_rows(block.content));
                    }
                  },
                  [&](const std::string& table) { return stored.tables[table].rows; }});
  }

 private:
  struct Position {
    std::size_t offset = 0;
    std::string digest = {};  // The digest of the block that ends at `offset`.
  };
  struct Block {
    Kind kind;
    std::string content;
  };
  struct StoredTable {
    Position start;
    std::int64_t rows = 0;
  };
  struct StoredSchema {
    std::size_t version = 0;
    std::map<std::string, StoredTable> tables = {};
  };

  /// `block` must name the table. It is left at the first block after the table's rows.
  Result<StoredTable> ScanTable(const Table& table, Block& block, Position& position) const {
    std::string names;
    AppendValue(names, table.name);
    for (const std::string& column : table.columns) AppendValue(names, column);
    if (block.kind != Kind::kTable || block.content != names)
      return Fail(
          fmt::format("{} does not have the table {} as this release knows it", path_, table.name),
          "restore it with the release that made it");
    StoredTable stored{position};
    for (block = TRY(Next(position)); block.kind == Kind::kRows;) {
      const auto values = DecodeValues(block.content);
      if (!values || values->size() % table.columns.size() != 0) return Damaged();
      stored.rows += std::ssize(*values) / std::ssize(table.columns);
      block = TRY(Next(position));
    }
    return stored;
  }

  Result<std::vector<std::int64_t>> Integers(const Block& block, Kind kind,
                                             std::size_t count) const {
    std::vector<std::int64_t> integers;
    for (const SqlValue& value : DecodeValues(block.content).value_or(std::vector<SqlValue>())) {
      if (const auto* integer = std::get_if<std::int64_t>(&value)) integers.push_back(*integer);
    }
    if (block.kind != kind || integers.size() != count) return Damaged();
    return integers;
  }

  /// Reads and checks the block at `position`, and moves `position` past it.
  Result<Block> Next(Position& position) const {
    const std::string head = TRY(ReadAt(position.offset, kHeadBytes));
    std::size_t size = 0;
    for (std::size_t i = kHeadBytes - 1; i > 0; --i)
      size = size << 8 | static_cast<unsigned char>(head[i]);
    if (size > kMaxContentBytes) return Damaged();
    std::string content = TRY(ReadAt(position.offset + kHeadBytes, size + kDigestBytes));
    std::string digest = content.substr(size);
    content.resize(size);
    if (net::Sha256(position.digest + head + content) != digest) return Damaged();
    position = {position.offset + kHeadBytes + size + kDigestBytes, std::move(digest)};
    return Block{static_cast<Kind>(head[0]), std::move(content)};
  }

  Result<std::string> ReadAt(std::size_t offset, std::size_t size) const {
    std::string bytes(size, '\0');
    for (std::size_t done = 0; done < size;) {
      const ssize_t got = TEMP_FAILURE_RETRY(
          pread(file_.Get(), bytes.data() + done, size - done, static_cast<off_t>(offset + done)));
      if (got < 0) return FailWithErrno("cannot read {}", path_);
      if (got == 0) return Fail(path_ + " is damaged: it ends too early", kUseAnother);
      done += got;
    }
    return bytes;
  }

  Failure Damaged() const {
    return Fail(path_ + " is damaged: its content has changed since it was written", kUseAnother);
  }

  Failure FromLaterRelease() const {
    return Fail(path_ + " is a backup from a later release", "restore it with that release");
  }

  std::string path_;
  Fd file_;
  std::map<std::int32_t, StoredSchema> schemas_;
};

}  // namespace

bool StartsLikeBackup(std::string_view start) { return start.starts_with(kMagic); }

Result<> WriteBackup(FleetSource& source, std::span<const store::SqlSchema> schemas, WallTime now,
                     const std::function<Result<>(std::string_view)>& write) {
  TRY(write(kFirstLine));
  BlockWriter writer(write);
  TRY(writer.WriteValues(Kind::kHeader, {now.time_since_epoch() / std::chrono::milliseconds(1)}));
  for (const store::SqlSchema schema : schemas)
    TRY(source.Read(
        schema, [&](const TableSource& tables) { return WriteSchema(writer, schema, tables); }));
  return writer.Write(Kind::kEnd, "");
}

Result<OpenedBackup> OpenBackup(const std::string& path,
                                std::span<const store::SqlSchema> schemas) {
  auto reader = std::make_unique<BackupReader>(path, TRY(Open(path, O_RDONLY)));
  const WallTime made_at = TRY(reader->Scan(schemas));
  return OpenedBackup{std::move(reader), made_at};
}

}  // namespace gpuward::server::backup
