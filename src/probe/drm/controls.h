// Changes to a DRM card, through its files. A vendor says which files.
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
  /// They hold microwatts. All but the first may be empty, or name no file.
  struct PowerFiles {
    std::string limit;
    std::string usual = {};
    std::string least = {};
    std::string most = {};
  };

  CardControls(Vendor vendor, std::string sysroot)
      : vendor_(vendor), sysroot_(std::move(sysroot)) {}

  virtual PowerFiles PowerFilesOf(const Card& card) = 0;
  virtual Result<SettingState> ReadClocks(const Card& card) = 0;
  /// With the range that the order stands for.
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

Result<std::string> ReadControlFile(const std::string& path);
/// For a file that acts when it is read.
Result<std::string> TriggerByReading(const std::string& path);
Result<double> ReadControlNumber(const std::string& path);
Result<> WriteControlFile(const std::string& path, std::string_view text);

}  // namespace gpuward::probe::drm
