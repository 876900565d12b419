#include "readers.hpp"

#include <charconv>
#include <cmath>
#include <span>

namespace tarn::data {
namespace {

// Whether a folder has nothing but what `tarn train` writes, which may well be inside the data.
bool holds_only_runs(const fs::path& folder, int depth) {
  const std::string own_name = folder.filename().string();
  bool is_run = own_name == "runs" || own_name.starts_with("run-");
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name.starts_with('.')) continue;
    const bool written = name.ends_with(".safetensors") || name == "metrics.jsonl" || name == "report.html";
    if (!written && !(depth < 8 && is_folder(entry->path()) && holds_only_runs(entry->path(), depth + 1))) return false;
    is_run = true;
  }
  return is_run && !error;
}

}  // namespace

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = lower_case(entry->path().filename().string());
    const bool litter = name.starts_with('.') || name == "__macosx" || name == "thumbs.db" || name == "desktop.ini";
    if (!litter && !(is_folder(entry->path()) && holds_only_runs(entry->path(), 0))) entries.push_back(entry->path());
  }
  check(!error, folder.string(), ": cannot list the folder: ", error.message());
  std::sort(entries.begin(), entries.end());
  return entries;
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::string lower_case(std::string name) {
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return name;
}

std::string first_few(const Strings& names) {
  return names.size() <= 12 ? joined(names) : joined(std::span(names).first(12)) + ", ...";
}

std::optional<double> parse_number(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  return error == std::errc() && end == cell.data() + cell.size() && std::isfinite(value) ? std::optional(value)
                                                                                          : std::nullopt;
}

}  // namespace tarn::data
