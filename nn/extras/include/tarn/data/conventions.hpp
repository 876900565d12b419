// What a model learns, and how its data was read. A checkpoint keeps both, so that other data is read alike.
#pragma once

#include <tarn/autograd/images.hpp>

#include <array>

namespace tarn::data {

/// What is to be learnt, and so what an example's target is. docs/tasks.md compares them.
enum class Task {
  automatic,   ///< As the data shows.
  classify,    ///< An int64 class number.
  regress,     ///< A float32 vector of measurements.
  multilabel,  ///< A float32 vector with a 0 or a 1 for each tag.
  segment      ///< A mask, with a class number for each pixel.
};

/// The tasks' names, in that order.
inline constexpr std::array task_names{"automatic", "classify", "regress", "multilabel", "segment"};

/// A task's name.
inline const char* name_of(Task task) { return task_names.at(static_cast<std::size_t>(task)); }

/// Whether its target is a row of numbers.
inline bool has_rows(Task task) { return task == Task::regress || task == Task::multilabel; }

/// In a mask, this marks the pixels that neither the loss nor the score counts.
inline constexpr Index ignored_pixel = 255;

/// How a table's column becomes features.
struct ColumnCoding {
  /// If there are any, each has a feature that is 1 in its rows. Any other word leaves all of them 0.
  std::vector<std::string> words{};
  double fill = 0;          ///< Otherwise the column has numbers, and an empty cell counts as this one: their mean.
  bool marks_gaps = false;  ///< A second feature is 1 where the cell is empty.
};

/// What a mask file has in a pixel. Either may be -1, for none.
struct MaskValue {
  Index number = -1;  ///< A grey level, a place in the palette, or an array's value.
  Index color = -1;   ///< As 0xRRGGBB.
};

/// All that reading settled.
struct Conventions {
  std::string label{};     ///< The name of a table's label column.
  std::string roles{};     ///< A letter for each of its columns: `x` is an input, `y` a label, and `-` is left out.
  bool keep_depth = true;  ///< Images of 16 bits are given as float32 from 0 to 255, and not rounded to uint8.
  bool keep_bands = true;  ///< A TIFF of two bands has two channels, and not just its first.
  std::string decimal_marks{};               ///< Those that the table's numbers had, of `.` and `,`.
  Resizing resizing{};                       ///< How pictures get their shape.
  std::vector<std::string> label_columns{};  ///< In place of `label`, if there are several.
  std::string tag_separator{};               ///< What stands between the tags in a cell.
  std::vector<ColumnCoding> codings{};       ///< For each input column of a table of plain features.
  std::vector<MaskValue> mask_values{};      ///< For each class of a mask.
  bool blurred_masks = false;                ///< Their grey levels count as 0 below 128, and else as 255.
  Index sample_rate = 0;                     ///< That to which sounds are brought, or 0 for other data.
  /// Examples keep their own sizes, and the model takes tiles of them: parts of a picture, or stretches of a sound.
  bool tiled = false;
};

}  // namespace tarn::data
