#include "evaluate.hpp"

#include <tarn/core/file.hpp>

#include <iostream>

#include "predictor.hpp"

namespace classifier {
namespace {

// A run's folder stands for its best checkpoint.
fs::path checkpoint_in(const fs::path& path) {
  if (!fs::is_directory(path)) return path;
  return path / (fs::exists(path / "best.safetensors") ? "best.safetensors" : "last.safetensors");
}

// The part that the model has not seen, if the data has one.
std::pair<data::Part, const char*> open_for(const nn::Checkpoint& checkpoint, const std::string& path,
                                            const DataFlags& flags, bool labelled) {
  data::OpenOptions options = flags.options(checkpoint.input_shape);
  options.classes = checkpoint.classes;
  options.columns = checkpoint.columns;
  options.labelled = labelled;
  data::Source source = data::open(path, options);
  for (data::Part* part : {&source.train, &source.validation, &source.test}) name_examples(*part, path + ":");
  if (source.test.examples) return {source.test, "test "};
  return source.validation.examples ? std::pair(source.validation, "validation ") : std::pair(source.train, "");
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

void eval(const UseOptions& options) {
  const fs::path file = checkpoint_in(options.checkpoint);
  const nn::Checkpoint checkpoint = nn::Checkpoint::load(file);
  const auto model = build_classifier(checkpoint, file);
  const auto [part, kind] = open_for(checkpoint, options.inputs.at(0), options.data, true);
  const Scores scores = Predictor{*model, checkpoint, "", options.passes, options.batch_size}.score(part);
  std::cout << "accuracy  examples  class\n";
  Index truth = 0;
  for (std::map<Index, Index>& guesses : scores.confusion()) {
    Index count = 0;
    for (const auto& entry : guesses) count += entry.second;
    std::cout << std::setw(8)
              << (count > 0 ? percent(static_cast<double>(guesses[truth]) / static_cast<double>(count)) : "-")
              << std::setw(10) << count << "  " << printable(checkpoint.classes.data()[truth]) << '\n';
    ++truth;
  }
  std::cout << "loss " << fixed(scores.loss, 4) << '\n' << kind << "accuracy " << percent(scores.accuracy()) << '\n';
}

void predict(const UseOptions& options) {
  const fs::path file = checkpoint_in(options.checkpoint);
  const nn::Checkpoint checkpoint = nn::Checkpoint::load(file);
  const auto model = build_classifier(checkpoint, file);
  std::vector<data::Part> parts;
  std::size_t width = 0;
  for (const std::string& path : options.inputs) {
    parts.push_back(open_for(checkpoint, path, options.data, false).first);
    for (const std::string& name : parts.back().names) width = std::max(width, name.size());
  }
  const Predictor predictor{*model, checkpoint, "", options.passes, options.batch_size};
  bool is_first = true;
  for (const data::Part& part : parts) {
    predictor.each_batch(part, [&](Index first, const Tensor& probabilities, const Tensor&) {
      const auto [values, classes] = tarn::topk(probabilities, std::min(options.top, probabilities.size(1)));
      for (Index i = 0; i < values.size(0); ++i) {
        json top;
        for (Index k = 0; k < values.size(1); ++k) {
          top.push_back({{"class", checkpoint.classes[classes.at<std::size_t>({i, k})]},
                         {"probability", std::round(values.at<double>({i, k}) * 1e6) / 1e6}});
        }
        print_prediction({{"input", part.names.data()[first + i]}, {"top", top}}, options.format, width,
                         std::exchange(is_first, false));
      }
    });
  }
  if (options.format == "json") std::cout << "\n]\n";
}

void summary(const UseOptions& options) {
  const std::string head =
      fs::is_directory(options.checkpoint) ? std::string(1, '\0') : tarn::core::read_file(options.checkpoint, 8);
  if (head.find('\0') == std::string::npos) {  // JSON, since a checkpoint starts with a length.
    const auto model = nn::from_json(tarn::core::read_file(options.checkpoint), options.checkpoint);
    std::cout << (options.shape.empty()
                      ? text(*model, "\nGive --shape, such as 1,28,28, for output shapes and parameter counts.\n")
                      : nn::summary(*model, Shape(options.shape).with(0, 1)));
    return;
  }
  const fs::path file = checkpoint_in(options.checkpoint);
  const nn::Checkpoint checkpoint = nn::Checkpoint::load(file);
  std::cout << nn::summary(*checkpoint.build(),
                           (options.shape.empty() ? checkpoint.input_shape : Shape(options.shape)).with(0, 1))
            << "classes:";
  for (const std::string& name : checkpoint.classes) std::cout << ' ' << printable(text(std::quoted(name)));
  std::cout << '\n';
}

}  // namespace classifier
