#pragma once

#include <tarn/core/json.hpp>
#include <tarn/nn/fit.hpp>

#include "../os/os.hpp"

namespace tarn::training {

namespace fs = std::filesystem;

/// In a folder of several runs, it lists them.
inline constexpr const char* trials_file = "trials.json";

bool holds_a_run(const fs::path& folder);
/// Removes the files of the run that is there, and the folder if it has no others.
void remove_run(const fs::path& folder);
/// Returns false if it was there already.
bool make_folder(const fs::path& folder);
/// Makes the next run-N.
fs::path new_numbered_folder(const fs::path& parent);
/// A file that holds a JSON object.
nlohmann::json read_json(const fs::path& file);

/// The run-N with the greatest N in `parent` that can be resumed, or an empty path.
fs::path latest_run(const fs::path& parent);

/// The folder that a run writes to. One run at a time has it.
class RunFolder {
 public:
  /// Makes nothing yet. Throws if the folder is in use, or holds a run that is neither to be resumed nor overwritten.
  explicit RunFolder(const nn::FitOptions& options);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  /// Makes the folder of a new run.
  void create();
  /// Where a file of this run goes. While an old run is still to be replaced, that is a hidden folder beside its files.
  fs::path file(const char* name) const { return (replacing_ ? staging() : path_) / name; }
  /// Says that this run has been saved, so that its files take the place of an old run's.
  void commit();

  const fs::path& path() const { return path_; }
  bool is_replacing() const { return replacing_; }

 private:
  fs::path staging() const { return path_ / ".replacement"; }
  void claim();

  fs::path parent_, path_;  // The parent is set if the run is to get a number.
  bool may_hold_a_run_, replacing_ = false;
  os::FolderLock lock_{};
};

}  // namespace tarn::training
