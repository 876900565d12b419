// `tarn predict`: what a model says of each example, and the files that go with that.
#include <iomanip>
#include <iostream>

#include "../formats/images/image.hpp"
#include "../formats/images/mask.hpp"
#include "../formats/sound.hpp"
#include "../readers/text.hpp"
#include "../readers/visuals.hpp"
#include "../train/results.hpp"
#include "../train/wording.hpp"
#include "trained_model.hpp"

namespace tarn::command {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using training::Answer;
using training::csv_cell;

// Prints answers as they come.
class Printer {
 public:
  // `width` is that of the table's first column.
  Printer(std::string format, std::size_t width, training::Strings columns)
      : format_(std::move(format)), width_(width), columns_(std::move(columns)) {}

  void print(const std::string& input, Answer answer) {
    const bool is_first = !std::exchange(has_begun_, true);
    if (format_ == "json") {
      answer.fields["input"] = input;
      const std::string list = json::array({answer.fields}).dump(2, ' ', false, json::error_handler_t::replace);
      std::cout << (is_first ? "[" : ",") << printable(list.substr(1, list.size() - 3), "\n");
    } else if (format_ == "csv") {
      if (is_first) std::cout << "input" << training::csv_headings(columns_) << '\n';
      for (const json& row : answer.rows) {
        std::cout << csv_cell(input);
        for (const json& cell : row) std::cout << ',' << csv_cell(cell);
        std::cout << '\n';
      }
    } else {
      std::cout << std::left << std::setw(static_cast<int>(width_)) << printable(input) << printable(answer.words)
                << '\n';
      for (const std::string& line : answer.more_lines) std::cout << printable(line) << '\n';
    }
  }

  void finish() const { std::cout << (format_ == "json" && has_begun_ ? "\n]\n" : "") << std::flush; }

 private:
  std::string format_;
  std::size_t width_;
  training::Strings columns_;
  bool has_begun_ = false;
};

// The examples of one input.
struct Job {
  std::string path;
  data::Part part;
  nn::Predictor predictor;
  std::vector<fs::path> files{};  // To write: one for each picture or sound, or one for all rows of an array.
};

fs::path overlay_of(const fs::path& mask) { return mask.parent_path() / "overlays" / (mask.stem().string() + ".png"); }

// Nothing is written unless all can be, and never over a file that is there.
void name_files(std::vector<Job>& jobs, const fs::path& folder, const char* ending, bool has_overlays,
                bool overwrites) {
  std::set<std::string> taken;
  for (Job& job : jobs) {
    for (const std::string& input : job.part.names.empty() ? std::vector{job.path} : job.part.names) {
      std::string stem = fs::path(input).stem().string();
      for (int copy = 2; !taken.insert(data::lower_case(stem)).second; ++copy)
        stem = text(fs::path(input).stem().string(), '-', copy);
      const fs::path& file = job.files.emplace_back(folder / (stem + (job.part.names.empty() ? ".npy" : ending)));
      for (const fs::path& target : {file, has_overlays ? overlay_of(file) : file}) {
        std::error_code no_such_file;
        check(!equivalent(target, input, no_such_file), target.string(),
              ": this is an input; give another folder as --out");
        check(overwrites || !exists(target), target.string(),
              ": it is there already; give another --out, or --overwrite");
      }
    }
  }
  create_directories(folder);
}

void save_picture(const fs::path& file, const Tensor& input, Index sample_rate, const Tensor& mask) {
  create_directories(file.parent_path());
  save_png(file, round(255 * data::picture_of(input, data::ValueRange::of(input), sample_rate, mask)).to(uint8));
}

class Prediction {
 public:
  Prediction(const UseFlags& flags, TrainedModel& model) : flags_(flags), model_(model) {}

  void run(std::vector<Job>& jobs, std::size_t width) {
    const bool is_sound = about_.conventions.sample_rate > 0;
    check(task_->is_dense() || is_sound || flags_.out.empty(), "--out is for masks and for the spectrograms of sounds");
    if (task_->is_dense() || !flags_.out.empty())
      name_files(jobs, flags_.out.empty() ? "predicted" : flags_.out, task_->is_dense() && is_sound ? ".npy" : ".png",
                 task_->is_dense(), flags_.overwrite);
    training::Strings columns = task_->answer_columns();
    if (task_->is_dense()) columns.insert(columns.begin(), "mask");
    if (is_sound && !task_->is_dense()) columns.insert(columns.begin(), {"start", "end"});
    Printer printer(flags_.format, width, columns);
    for (const Job& job : jobs) {
      job.predictor.each_batch(job.part, [&](Index first, const Tensor& outputs, const Tensor&) {
        const Tensor values = model_.values(outputs);
        for (Index i = 0; i < values.size(0); ++i) {
          printer.print(job.part.name_of(first + i), task_->is_dense() ? with_mask(job, first + i, values[i])
                                                     : is_sound        ? over_time(job, first + i, values[i])
                                                                       : task_->answer(values[i], flags_.top));
        }
      });
      if (!array_masks_.empty()) save_npy(job.files[0], stack(std::exchange(array_masks_, {})));
    }
    printer.finish();
  }

 private:
  Answer with_mask(const Job& job, Index i, Tensor probabilities) {
    const bool is_file = !job.part.names.empty();
    const fs::path& file = job.files.data()[is_file ? i : 0];
    if (is_file) {
      probabilities = save_mask(job.part, i, probabilities, file);
    } else {
      array_masks_.push_back(formats::numbers_of(probabilities.argmax(0), mask_values()));
    }
    Answer answer = task_->answer(probabilities, 0);
    answer.words = "  " + file.string() + answer.words;
    answer.fields["mask"] = file.string();
    answer.rows[0].insert(answer.rows[0].begin(), file.string());
    return answer;
  }

  // At the size that the picture or sound has in its file, whatever the model was given. Returns them at that size.
  Tensor save_mask(const data::Part& part, Index i, Tensor probabilities, const fs::path& file) const {
    const std::string name = part.name_of(i), bytes = part.read_file(name);
    const Sound sound = about_.conventions.sample_rate > 0 ? formats::decode_sound(name, bytes) : Sound{};
    const bool is_sound = sound.samples.defined();
    const Tensor input = is_sound ? sound.samples : Tensor(formats::decode_image(name, bytes, {.keep_depth = true}));
    if (const Shape size = input.shape().without(0); size != probabilities.shape().without(0))
      probabilities = interpolate(probabilities.unsqueeze(0), {.size = size, .mode = Interpolation::linear})[0];
    const Tensor classes = probabilities.argmax(0);
    is_sound ? save_npy(file, formats::numbers_of(classes, mask_values()))
             : core::write_file(file, formats::encode_mask(classes, mask_values()));
    save_picture(overlay_of(file), input, sound.sample_rate, classes);
    return probabilities;
  }

  // Those that the training masks had, or else the classes' numbers.
  std::vector<data::MaskValue> mask_values() const {
    std::vector<data::MaskValue> values = about_.conventions.mask_values;
    while (values.size() < about_.classes.size()) values.push_back({std::ssize(values)});
    return values;
  }

  // The answer for a whole sound, and if that is over twice as long as a tile, for each tile too.
  Answer over_time(const Job& job, Index i, const Tensor& values) const {
    const Tensor sound = job.part.examples->get(i).input;
    const Index rate = about_.conventions.sample_rate, tile = about_.input_shape[1];
    if (!job.files.empty()) save_picture(job.files.at(static_cast<std::size_t>(i)), sound, rate, {});
    const auto seconds = [&](Index sample) {
      return std::round(1000 * static_cast<double>(sample) / static_cast<double>(rate)) / 1000;
    };
    Answer whole = task_->answer(values, flags_.top);
    for (json& row : whole.rows) row.insert(row.begin(), {0, seconds(sound.size(1))});
    if (sound.size(1) <= 2 * tile) return whole;
    job.predictor.each_tile(sound, [&](const Shape& start, const Tensor& output) {
      const double from = seconds(start[0]), to = seconds(start[0] + tile);
      Answer part = task_->answer(model_.values(output.unsqueeze(0))[0], flags_.top);
      whole.more_lines.push_back(
          text(std::setw(10), training::fixed(from, 2), " to ", training::fixed(to, 2), " s", part.words));
      part.fields.update({{"start", from}, {"end", to}});
      whole.fields["over_time"].push_back(part.fields);
      for (json& row : part.rows) {
        row.insert(row.begin(), {from, to});
        whole.rows.push_back(row);
      }
    });
    return whole;
  }

  const UseFlags& flags_;
  TrainedModel& model_;
  const nn::Checkpoint& about_ = model_.about();
  std::unique_ptr<training::Task> task_ = training::Task::of(about_);
  std::vector<Tensor> array_masks_;
};

}  // namespace

void predict(const UseFlags& flags) {
  TrainedModel model(flags);
  std::vector<Job> jobs;
  std::vector<std::string> damaged;
  std::size_t width = 0;
  for (const std::string& path : flags.inputs) {
    try {
      const data::Source source = model.open(path, false);
      damaged.insert(damaged.end(), source.damaged.begin(), source.damaged.end());
      const auto [part, kind, trained_on] = split_for(source);
      if (source.train.examples && part.examples != source.train.examples)
        std::cerr << "tarn: left out all but the " << kind << "part of " << printable(path) << '\n';
      jobs.push_back({path, part, model.for_data(source, part)});
      width = std::max(width, part.name_of(part.size() - 1).size());
      for (const std::string& name : part.names) width = std::max(width, name.size());
    } catch (const data::DamagedFiles& all) {
      damaged.insert(damaged.end(), all.causes.begin(), all.causes.end());
    }
  }
  if (!jobs.empty()) Prediction(flags, model).run(jobs, width);
  if (!damaged.empty() && (jobs.empty() || !flags.reading.given.contains("skip_damaged")))
    throw data::DamagedFiles(damaged);
  list_skipped(damaged);
}

}  // namespace tarn::command
