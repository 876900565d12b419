// What `open`, the rules for layouts and the readers of each format share.
#pragma once

#include <tarn/data/open.hpp>

#include <set>
#include <unordered_map>
#include <unordered_set>

#include "../formats/formats.hpp"
#include "files.hpp"
#include "names.hpp"

namespace tarn::data {

/// What is wrong with some examples, by their positions.
using Faults = std::map<Index, std::string>;

/// A target for each example: a label as the files spell it, or a row of numbers.
struct Labels {
  struct Distinct {
    std::string label;
    Index first_line;  ///< 0 unless it is in a table.
    Index count = 0;
  };

  void add(const std::string& label, Index line = 0);
  /// For an example that has none.
  void add_missing(const std::string& cause);
  Index size() const { return names.empty() ? std::ssize(examples) : std::ssize(values) / std::ssize(names); }

  std::vector<Distinct> distinct;
  std::vector<std::uint32_t> examples;  ///< Places in `distinct`.
  Strings names;                        ///< Of the numbers, if there are any,
  std::vector<float> values;            ///< and their rows.
  Faults faults;
  Index missing = 0;  ///< How many of those are for want of a target.

 private:
  std::unordered_map<std::string, std::uint32_t> places_;
};

struct RawPart {
  /// Whether any example has one.
  bool has_targets() const;

  std::string origin{};
  std::shared_ptr<const Dataset> inputs{};
  Labels labels{};
  Strings files{};       ///< If the examples are pictures or sounds.
  Strings mask_files{};  ///< For each of those. It is empty for one that has none.
  std::shared_ptr<const Dataset> masks{};
  Strings groups{};  ///< For each example, if a column or an array gives them.
};

/// What has been found so far.
struct Reading {
  /// Whether `ignore` names this.
  bool ignores(const std::string& name);
  /// Whether this is the name of one of a trained model's classes.
  bool knows_class(const std::string& label) const { return known_classes.contains(folded(label)); }

  /// The first part fills in the shape, the columns and the conventions, which the others then have to follow.
  OpenOptions options;
  std::set<std::string> known_classes{}, ignored{};

  std::shared_ptr<Files> files = std::make_shared<Files>();
  std::string format{};
  bool has_sounds = false;  ///< In place of pictures.
  std::array<RawPart, 3> parts{};
  Strings classes{};  ///< If the format gives their order.
  Strings left_out{}, warnings{}, damaged{};
  std::unordered_set<std::string> used_files{};  ///< Besides the pictures and the sounds.
};

/// Finds out how a file or a folder is laid out, and reads it.
void read_file(const fs::path& path, Reading& reading);
void read_folder(const fs::path& path, Reading& reading);

/// These return false if the folder is not of their kind.
bool read_idx_folder(const fs::path& folder, Reading& reading);
bool read_cifar_folder(const fs::path& folder, Reading& reading);

/// An array that is opened only if it is needed.
struct NamedArray {
  std::string name, file;
  std::function<formats::StoredArray()> open;
};
std::vector<NamedArray> arrays_in_npz(const std::string& file, const core::SharedBytes& bytes);
/// Arrays by name, as Keras, MedMNIST and np.savez have them.
void read_arrays(const std::string& source, std::vector<NamedArray> arrays, Reading& reading);

/// The rows of an array as examples (C, spatial...) or (features). Sets the options' shape.
std::shared_ptr<const Dataset> examples_in(formats::StoredArray array, OpenOptions& options);
Labels labels_in(const formats::StoredArray& array, Index examples, Task task = Task::classify);
/// Reads inputs and their targets as that part. If the task is still open, the targets settle it.
void read_array_pair(formats::StoredArray inputs, const formats::StoredArray& targets, Reading& reading, RawPart& part);
/// Gives `visit` the first row's number and a few rows, until it has seen all.
void in_pieces(const formats::StoredArray& array, const std::function<void(Index, const Tensor&)>& visit);

/// Whether so many labels leave no doubt that they are no classes. A few fractions may be slips, and a few different
/// ones may be grades.
inline bool are_measurements(Index count, Index distinct, Index fractions) {
  return distinct > std::min<Index>(20, count / 2) && 10 * fractions > count;
}

/// The size of the tiles for masks of these sizes. Small ones of one size stay whole.
Shape tile_for(std::vector<Shape> sizes, const OpenOptions& options);

/// Makes the inputs of the parts from their `files`.
void read_media(const std::string& source, Reading& reading);

/// Settles the classes, and gives the parts their targets. Throws DamagedFiles for the faults that were found.
void make_parts(const std::string& source, Reading& reading, Source& into);

/// Gives those parts their groups, if the options ask for any.
void number_groups(const std::string& source, Reading& reading, Source& into);

}  // namespace tarn::data
