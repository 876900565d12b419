// eval, predict and summary.
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "../terminal/terminal.hpp"
#include "../train/progress.hpp"
#include "commands.hpp"

namespace tarn::command {
namespace {

using nlohmann::json;
using training::percent;

// A run's classifier, or that of an .onnx file, whose normalisation depends on the data.
class Classifier {
 public:
  explicit Classifier(const UseFlags& flags) : flags_(flags) {
    if (is_onnx(flags.checkpoint)) {
      scores_.emplace(imported_.emplace(flags.checkpoint, flags.shape), flags);
      check(flags.passes == 1 || !scores_->has_probabilities, "--passes is for a model that gives logits");
      predictor_.emplace(*scores_, imported_->about).compiled.emplace(*scores_);
    } else {
      check(flags.shape.empty() && !flags.normalization.is_given() && flags.outputs.empty() && flags.classes.empty(),
            "--shape, --normalize, --mean, --std, --outputs and --classes are for an .onnx file; a checkpoint has its "
            "own");
      predictor_ = open_classifier(flags.checkpoint);
    }
  }

  const nn::Checkpoint& about() const { return predictor_->about(); }

  Tensor probabilities(const Tensor& outputs) const {
    return scores_ && scores_->has_probabilities ? exp(outputs) : softmax(outputs, 1);
  }

  nn::Predictor for_data(const data::Source& source, const data::Part& part) {
    nn::Predictor predictor = *predictor_;
    if (imported_) {
      nn::Checkpoint about = imported_->about;
      const bool for_pixels = has_pixels(source, part);
      const std::optional<data::Normalization> given = given_normalization(flags_.normalization, for_pixels);
      if (given || for_pixels) about.normalization = given ? *given : imported_->pixel_normalization();
      if (!std::exchange(has_said_, true)) print_normalization(std::cerr, about.normalization);
      predictor = nn::Predictor(*scores_, about);
      if (scores_->has_probabilities)
        predictor.loss = [](const Tensor& y, const Tensor& labels) { return nll_loss(y, labels); };
      predictor.compiled = predictor_->compiled;
    }
    predictor.passes = flags_.passes;
    predictor.batch_size = flags_.batch_size;
    return predictor;
  }

 private:
  const UseFlags& flags_;
  std::optional<OnnxClassifier> imported_;
  std::optional<OnnxScores> scores_;
  std::optional<nn::Predictor> predictor_;
  bool has_said_ = false;
};

// What is left out goes to stderr, as the results may be for a program.
data::Source open_for(const nn::Checkpoint& checkpoint, const std::string& path, const DataFlags& flags,
                      bool labelled) {
  data::OpenOptions options = flags.applied_to(checkpoint.open_options());
  options.labelled = labelled;
  options.skip_damaged = options.skip_damaged || !labelled;
  data::Source source = data::open(path, options);
  for (const std::string& note : source.left_out) std::cerr << "tarn: left out " << printable(note) << '\n';
  for (data::Part* part : {&source.train, &source.validation, &source.test})
    part->namer = [path](Index i) { return text(path, ':', i + 1); };
  return source;
}

void list_skipped(const std::vector<std::string>& damaged) {
  for (const std::string& cause : damaged) std::cerr << "tarn: left out the damaged " << printable(cause) << '\n';
}

// A spreadsheet would run a cell that starts like a formula.
std::string csv_cell(const std::string& name) {
  const bool formula =
      name.find_first_of("=+-@\t\r") == 0 && name.find_first_not_of("0123456789", 1) != std::string::npos;
  return text(std::quoted(printable(formula ? "'" + name : name, "\t\n"), '"', '"'));
}

// One example's entry in the output. `width` is that of the table's first column.
void print_prediction(const json& row, const std::string& format, std::size_t width, bool is_first) {
  if (format == "json") {
    const std::string list = json::array({row}).dump(2, ' ', false, json::error_handler_t::replace);
    std::cout << (is_first ? "[" : ",") << printable(list.substr(1, list.size() - 3), "\n");
    return;
  }
  if (format == "csv" && is_first) std::cout << "input,rank,class,probability\n";
  if (format == "table") std::cout << std::left << std::setw(static_cast<int>(width)) << printable(row["input"]);
  int rank = 0;
  for (const json& guess : row["top"]) {
    if (format == "table") std::cout << "  " << printable(guess["class"]) << ' ' << percent(guess["probability"]);
    if (format == "csv")
      std::cout << csv_cell(row["input"]) << ',' << ++rank << ',' << csv_cell(guess["class"]) << ','
                << guess["probability"] << '\n';
  }
  if (format == "table") std::cout << '\n';
}

}  // namespace

nn::Predictor open_classifier(const std::filesystem::path& run) {
  nn::Predictor classifier(run);
  check(!classifier.about().classes.empty(), run.string(), ": the checkpoint names no classes");
  return classifier;
}

void eval(const UseFlags& flags) {
  Classifier classifier(flags);
  const data::Source source = open_for(classifier.about(), flags.inputs.at(0), flags.reading, true);
  list_skipped(source.damaged);
  data::check_images({source.format, split_for(source).scored, {}, {}, {}, {}});
  const auto [part, kind, trained_on] = split_for(source, flags.inputs.at(0), flags.checkpoint);
  const nn::Predictor predictor = classifier.for_data(source, part);
  std::ostream* progress = terminal::is_terminal(std::cerr) ? &std::cerr : nullptr;
  const nn::Scores scores = training::score_with_tally(predictor, part, progress);
  if (trained_on.examples) {
    const nn::Scores on_learnt = training::score_with_tally(predictor, trained_on, progress);
    std::cout << "training accuracy " << percent(on_learnt.metric.value_or(0)) << " on the " << trained_on.size()
              << " examples that the run learnt from; it held out these:\n";
  }
  std::cout << "accuracy  examples  class\n";
  for (Index label = 0; label < std::ssize(scores.truths); ++label) {
    const Index count = scores.truths.data()[label];
    std::cout << std::setw(8) << (count > 0 ? percent(scores.recall(label)) : "-") << std::setw(10) << count << "  "
              << printable(classifier.about().classes.data()[label]) << '\n';
  }
  std::cout << "loss " << training::fixed(scores.loss, 4) << '\n'
            << kind << "accuracy " << percent(scores.metric.value_or(0)) << '\n';
}

void predict(const UseFlags& flags) {
  Classifier classifier(flags);
  std::vector<std::pair<data::Part, nn::Predictor>> parts;
  std::vector<std::string> damaged;
  std::size_t width = 0;
  for (const std::string& path : flags.inputs) {
    try {
      const data::Source source = open_for(classifier.about(), path, flags.reading, false);
      damaged.insert(damaged.end(), source.damaged.begin(), source.damaged.end());
      const auto [part, kind, trained_on] = split_for(source);
      if (source.train.examples && part.examples != source.train.examples)
        std::cerr << "tarn: left out all but the " << kind << "part of " << printable(path) << '\n';
      parts.emplace_back(part, classifier.for_data(source, part));
      width = std::max(width, part.name_of(part.size() - 1).size());
      for (const std::string& name : part.names) width = std::max(width, name.size());
    } catch (const data::DamagedFiles& all) {
      damaged.insert(damaged.end(), all.causes.begin(), all.causes.end());
    }
  }
  bool is_first = true;
  for (const auto& job : parts) {
    const data::Part& part = job.first;
    job.second.each_batch(part, [&](Index first, const Tensor& logits, const Tensor&) {
      check(logits.shape() == Shape{logits.size(0), std::ssize(classifier.about().classes)}, flags.checkpoint,
            ": the model gives ", logits.shape(), ", and not a logit for each of its classes");
      const auto [values, classes] = topk(classifier.probabilities(logits), std::min(flags.top, logits.size(1)));
      check(values.max().item<double>() < 1.001, flags.checkpoint, ": the model gives ", values.max().item<double>(),
            ", which is no probability; try --outputs logits");
      for (Index i = 0; i < values.size(0); ++i) {
        json top;
        for (Index k = 0; k < values.size(1); ++k) {
          top.push_back({{"class", classifier.about().classes[classes.at<std::size_t>({i, k})]},
                         {"probability", std::round(values.at<double>({i, k}) * 1e6) / 1e6}});
        }
        print_prediction({{"input", part.name_of(first + i)}, {"top", top}}, flags.format, width,
                         std::exchange(is_first, false));
      }
    });
  }
  if (flags.format == "json" && !is_first) std::cout << "\n]\n";
  std::cout.flush();
  if (!damaged.empty() && (parts.empty() || !flags.reading.given.contains("skip_damaged")))
    throw data::DamagedFiles(damaged);
  list_skipped(damaged);
}

void summary(const UseFlags& flags) {
  if (is_onnx(flags.checkpoint)) return summarize_onnx(flags);
  // A checkpoint starts with a length, which has zero bytes.
  if (!std::filesystem::is_directory(flags.checkpoint) &&
      core::read_file(flags.checkpoint, 8).find('\0') == std::string::npos) {
    const auto model = nn::from_json(read_json_file(flags.checkpoint), flags.checkpoint);
    std::cout << (flags.shape.empty()
                      ? text(*model, "\nGive --shape, such as 1,28,28, for output shapes and parameter counts.\n")
                      : nn::summary(*model, Shape(flags.shape).with(0, 1)));
    return;
  }
  const nn::Predictor stored(flags.checkpoint);
  const Shape shape = flags.shape.empty() ? stored.about().input_shape : Shape(flags.shape);
  std::cout << nn::summary(stored.model(), shape.with(0, 1));
  print_classes(stored.about());
}

void print_classes(const nn::Checkpoint& about) {
  std::cout << "classes:";
  for (const std::string& name : about.classes) std::cout << ' ' << printable(text(std::quoted(name)));
  std::cout << '\n';
}

}  // namespace tarn::command
