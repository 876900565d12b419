#pragma once

#include <tarn/data/conventions.hpp>
#include <tarn/data/dataset.hpp>

#include <filesystem>
#include <functional>

namespace tarn::data {

/// Where the channels of an array of examples are: after the example axis, last, or nowhere.
enum class Channels { automatic, first, last, none };

/// What labels such as `cat` and `Cat` are: an error, two classes, or one.
enum class Spelling { automatic, exact, loose };

/// Which mark a table's numbers have before their decimals. The other one may separate thousands.
enum class Decimal { automatic, point, comma };

/// For `open`.
struct OpenOptions {
  /// A table: the label column's name, or "first", "last" or "none"; or several, as "a,b" or "tag*". NPY: the path of
  /// the labels' .npy file. Folders inside folders: "first" if the outer ones are the classes, and "last" for the
  /// inner.
  std::string label{};
  Channels channels = Channels::automatic;
  /// One example's shape. Images are resized to it, and flat rows are reshaped. Sounds, and arrays with masks, are
  /// cut into tiles of it. By default it comes from the data.
  Shape shape{};
  /// A trained model's classes and CSV columns, to which the data's are matched by name.
  std::vector<std::string> classes{}, columns{};
  /// If false, labels are neither needed nor given, and a folder is read as a plain list of images.
  bool labelled = true;
  /// Other names under which the data may have those `classes`, as a checkpoint's `labels` are.
  std::vector<std::string> labels{};
  Conventions conventions{};  ///< A trained model's.
  std::string encoding{};     ///< Of tables that are not in UTF-8, as iconv names it: "windows-1252", "utf-16".
  /// What to leave out: files, folders and arrays by name, endings such as ".gif", and columns by name or number.
  std::vector<std::string> ignore{};
  Spelling spelling = Spelling::automatic;
  bool skip_damaged = false;             ///< Read all files at once, and leave out what is damaged or has no target.
  std::ostream* progress = nullptr;      ///< Where to count them meanwhile.
  Decimal decimal = Decimal::automatic;  ///< For a table that does not show what `1,234` or `1.234` is.
  /// Megabytes in which to keep decoded files; the others are decoded each time. The default is 2,000, or a quarter of
  /// the machine's memory if that is less.
  std::optional<Index> memory{};
  Task task = Task::automatic;
  std::optional<Index> tile{};  ///< The longest side of a tile, in pixels or samples.
  /// What says which examples belong together, as one speaker's do: a table's column or an array by name, "folder" for
  /// the name of each file's folder, or a regular expression whose first brackets find it in each file's name.
  std::string group{};
};

/// Examples, with the targets of a task.
struct Part {
  /// What messages call example `i`: its file, or else what `namer` says.
  std::string name_of(Index i) const {
    if (i >= 0 && i < std::ssize(names)) return names.data()[i];
    return namer ? namer(i) : text("example ", i + 1);
  }
  /// The number of examples, which is 0 if the data has no such part.
  Index size() const { return examples ? examples->size() : 0; }

  std::shared_ptr<const Dataset> examples;    ///< Null if the data has no such part.
  std::vector<std::string> names;             ///< Of the examples, if they are files.
  std::string origin{};                       ///< The folder, files or arrays that it came from.
  std::function<std::string(Index)> namer{};  ///< By default an example is called by its number.
  /// Gives the bytes of the file with one of those `names`, which may be in an archive.
  std::function<std::string(const std::string&)> read_file{};
  std::vector<Index> groups{};  ///< If set, a number for each example. No split parts those that share one.
};

/// What `open` gives. Data that is not split is all in `train`.
struct Source {
  std::string format;
  Part train, validation, test;
  /// The names of the classes, the tags or the measurements, and those of a table's inputs.
  std::vector<std::string> classes, columns;
  Conventions conventions{};
  std::vector<std::string> left_out{};  ///< Files, parts and columns, each with the reason.
  std::vector<std::string> damaged{};   ///< What is wrong with each example that `skip_damaged` left out.
  std::vector<std::string> warnings{};
  Task task = Task::automatic;
  Shape shape{};  ///< What a model gets: an example, or a tile of one.
};

/// Reads a table, NumPy arrays, IDX, CIFAR, images or sounds, from a file, a folder or an archive. docs/data.md has the
/// layouts. Where two readings are plausible it throws, naming the option that settles it. Errors name the file, the
/// place and the cause.
Source open(const std::filesystem::path& path, const OpenOptions& options = {});

/// An error that lists every example that cannot be read, or lacks its target.
struct DamagedFiles : Error {
  explicit DamagedFiles(const std::vector<std::string>& each_cause);

  std::vector<std::string> causes;
};

/// `open` decodes images and sounds only as they are needed. This reads them all, on all threads, and throws
/// DamagedFiles.
void check_images(const Source& source, std::ostream* progress = nullptr);

/// What was understood, as lines to print: the parts, the shape, the labels, the classes, and what was left out.
std::string describe(const Source& source);

/// The source's warnings, and those that its examples call for: inputs that are all alike, and labels that look like
/// slips or measurements.
std::vector<std::string> doubts_about(const Source& source);

/// Sentences on examples that have the same input as one in another part, or as another training example. It reads all.
std::vector<std::string> find_duplicates(const Source& source);

/// An image for `save_png` of up to ten examples from each of the first twenty classes, a row for a class. For
/// other tasks it has the first forty, under their masks if they have any.
Tensor example_sheet(const Source& source);

/// The part of a data set that `load_mnist` reads.
enum class Split { train, test };

/// One split of an MNIST-style folder: images (1, H, W) with int64 labels, as the files have them. It finds the IDX
/// files under the names that the data sets of that family use, plain or gzip.
TensorDataset load_mnist(const std::filesystem::path& folder, Split split);

}  // namespace tarn::data
