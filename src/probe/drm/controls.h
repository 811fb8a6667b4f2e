// Changes a DRM card's settings through its files in sysfs. Each vendor's subclass names the files.
// Only one thread may use an instance.
#pragma once

#include <string>

#include "base/system/file.h"
#include "probe/controls.h"
#include "probe/drm/card.h"

namespace gpuward::probe::drm {

class CardControls : public VendorControls {
 public:
  SettingState Read(const Identity& gpu, const Instruction& instruction) final;
  Result<> Apply(const Identity& gpu, const Instruction& instruction) final;

 protected:
  /// The paths of files that hold microwatts. Every path except `limit` may be empty, or name a
  /// missing file.
  struct PowerFiles {
    std::string limit;
    std::string default_value = {};
    std::string min = {};
    std::string max = {};
  };

  CardControls(Vendor vendor, std::string sysroot)
      : vendor_(vendor), sysroot_(std::move(sysroot)) {}

  virtual PowerFiles PowerFilesOf(const Card& card) = 0;
  virtual Result<SettingState> ReadClocks(const Card& card) = 0;
  /// `low` and `high` are the range that the instruction resolves to, in megahertz.
  virtual Result<> SetClocks(const Card& card, const Instruction& instruction, double low,
                             double high) = 0;
  virtual Result<SettingState> ReadReset(const Card& card) = 0;
  virtual Result<> Reset(const Card& card) = 0;

  const std::string& Sysroot() const { return sysroot_; }

 private:
  Result<Card> Find(const Identity& gpu) const;
  Result<SettingState> ReadSetting(const Identity& gpu, const Instruction& instruction);

  Vendor vendor_;
  std::string sysroot_;
};

/// These functions access a control file, and turn an errno into an `Error` for the user.
Result<std::string> ReadControlFile(const std::string& path);
/// Reads a file for which the read itself performs an action.
Result<std::string> TriggerByReading(const std::string& path);
Result<double> ReadControlNumber(const std::string& path);
Result<> WriteControlFile(const std::string& path, std::string_view text);

}  // namespace gpuward::probe::drm
