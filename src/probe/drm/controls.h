// Changes to a DRM card, through its files. A vendor says which files.
#pragma once

#include <string>

#include "base/file.h"
#include "probe/controls.h"
#include "probe/drm/card.h"

namespace gpuward::probe::drm {

class CardControls : public Controls {
 public:
  Knob Read(const Identity& gpu, const Order& order) final;
  Checked<> Apply(const Identity& gpu, const Order& order) final;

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
  virtual Checked<Knob> ReadClocks(const Card& card) = 0;
  /// With the range that the order stands for.
  virtual Checked<> SetClocks(const Card& card, const Order& order, double low, double high) = 0;
  virtual Checked<Knob> ReadReset(const Card& card) = 0;
  virtual Checked<> Reset(const Card& card) = 0;

  const std::string& Sysroot() const { return sysroot_; }

 private:
  Checked<Card> Find(const Identity& gpu) const;
  Checked<Knob> ReadKnob(const Identity& gpu, const Order& order);

  Vendor vendor_;
  std::string sysroot_;
};

Checked<std::string> Get(const std::string& path);
/// For a file that acts when it is read.
Checked<std::string> Trigger(const std::string& path);
Checked<double> GetNumber(const std::string& path);
Checked<> Put(const std::string& path, std::string_view text);

}  // namespace gpuward::probe::drm
