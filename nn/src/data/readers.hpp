// What `open` and the readers of each format share.
#pragma once

#include <tarn/data/open.hpp>

#include <map>

namespace tarn::data {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

/// Examples with their labels as the files spell them.
struct RawPart {
  std::shared_ptr<const Dataset> inputs;
  Strings labels{}, names{};
};

struct RawSource {
  std::string format;
  std::array<RawPart, 3> parts{};  ///< Train, validation and test.
  Strings classes{};               ///< If the format gives their order.
  Strings columns{};
};

/// A reader of folders gives nothing if the folder is not of its kind.
std::optional<RawSource> read_idx_folder(const fs::path& folder, const OpenOptions& options);
std::optional<RawSource> read_cifar_folder(const fs::path& folder, const OpenOptions& options);
std::optional<RawSource> read_npy_folder(const fs::path& folder, const OpenOptions& options);
RawSource read_images(const fs::path& path, const OpenOptions& options);
RawSource read_npz(const fs::path& path, const OpenOptions& options);
RawSource read_npy(const fs::path& path, const OpenOptions& options);
RawSource read_csv(const fs::path& path, const OpenOptions& options);

/// Makes (N, C, spatial...) or (N, features) of an array of examples, and text of its labels, if it has any.
RawPart part_of_arrays(const std::string& source, const Tensor& inputs, const Tensor& labels,
                       const OpenOptions& options);

/// A folder's entries in the order of their code points, without hidden files, those that systems leave about, and
/// tarn's own runs.
std::vector<fs::path> list_folder(const fs::path& folder);
bool is_folder(const fs::path& path);
std::string lower_case(std::string name);
/// A list for a message, cut short.
std::string first_few(const Strings& names);
/// A decimal number in the C locale that takes up all of `cell`.
std::optional<double> parse_number(std::string_view cell);

}  // namespace tarn::data
