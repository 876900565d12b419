#include "run_folder.hpp"

#include <tarn/core/file.hpp>

#include <charconv>

namespace tarn::training {
namespace {

// In the order in which they are replaced. last.safetensors is what decides whose run it is.
constexpr std::array run_files{"report.html",   "held-out.json",    "held-out.csv",
                               "metrics.jsonl", "best.safetensors", "last.safetensors"};

fs::path numbered(const fs::path& parent, Index number) { return parent / text("run-", number); }

// The greatest N of a run-N, or 0.
Index latest_number(const fs::path& parent, bool saved_only) {
  Index latest = 0;
  std::error_code no_runs;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent, no_runs)) {
    const std::string name = entry.path().filename().string();
    int number = 0;
    if (name.starts_with("run-")) std::from_chars(name.data() + 4, name.data() + name.size(), number);
    if (name == text("run-", number) &&
        (!saved_only || fs::exists(entry.path() / "last.safetensors") || fs::exists(entry.path() / trials_file)))
      latest = std::max<Index>(latest, number);
  }
  return latest;
}

}  // namespace

bool holds_a_run(const fs::path& folder) {
  return std::ranges::any_of(run_files, [&](const char* name) { return fs::exists(folder / name); });
}

bool make_folder(const fs::path& folder) {
  std::error_code error;
  const bool made = fs::create_directories(folder, error);
  std::error_code ignored;
  const bool no_drive = error && folder.has_root_name() && !fs::exists(folder.root_path(), ignored);
  check(!error, folder.string(), ": cannot make the folder: ", no_drive ? "there is no such drive" : error.message());
  return made;
}

void remove_run(const fs::path& folder) {
  for (const char* name : run_files) fs::remove(folder / name);
  std::error_code has_other_files;
  fs::remove(folder, has_other_files);
}

// Of several processes that try one number, just one makes the folder.
fs::path new_numbered_folder(const fs::path& parent) {
  Index number = latest_number(parent, false) + 1;
  while (!make_folder(numbered(parent, number))) ++number;
  return numbered(parent, number);
}

nlohmann::json read_json(const fs::path& file) {
  nlohmann::json object = core::parse_json(file.string(), core::read_file(file, std::size_t{1} << 30));
  check(object.is_object(), file.string(), ": it must hold a JSON object");
  return object;
}

fs::path latest_run(const fs::path& parent) {
  const Index number = latest_number(parent, true);
  return number > 0 ? numbered(parent, number) : fs::path();
}

RunFolder::RunFolder(const nn::FitOptions& options)
    : path_(options.out), may_hold_a_run_(options.resume || options.overwrite) {
  if (options.numbered) {
    parent_ = options.out;
    path_ = options.resume ? latest_run(parent_) : fs::path();
  }
  if (fs::is_directory(path_)) claim();
}

RunFolder::~RunFolder() {
  std::error_code ignored;
  if (replacing_) fs::remove_all(staging(), ignored);
}

void RunFolder::claim() {
  lock_ = os::lock_folder(path_);
  check(lock_.granted, path_.string(),
        ": another process is training in this folder; wait for it, or choose another `out`");
  check(!fs::exists(path_ / trials_file), path_.string(),
        ": there are several runs here, of `folds` or `seeds`; choose another `out`");
  check(may_hold_a_run_ || !holds_a_run(path_), path_.string(),
        ": there is a run here already; add `resume` or `overwrite`, or choose another `out`");
}

void RunFolder::create() {
  if (path_.empty()) path_ = new_numbered_folder(parent_);
  make_folder(path_);
  if (!lock_.granted) claim();
  fs::remove_all(staging());
  replacing_ = holds_a_run(path_);
  if (replacing_) make_folder(staging());
}

void RunFolder::commit() {
  if (!replacing_) return;
  for (const char* name : run_files) {
    if (fs::exists(staging() / name)) {
      core::rename_file(staging() / name, path_ / name);
    } else {
      fs::remove(path_ / name);
    }
  }
  replacing_ = false;
  fs::remove_all(staging());
}

}  // namespace tarn::training
