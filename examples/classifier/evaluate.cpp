#include "evaluate.hpp"

#include <tarn/core/file.hpp>

#include <iostream>

namespace classifier {
namespace {

// A run's folder stands for its best checkpoint.
nn::Checkpoint load(const fs::path& path) {
  if (!fs::is_directory(path)) return nn::Checkpoint::load(path);
  return nn::Checkpoint::load(path / (fs::exists(path / "best.safetensors") ? "best.safetensors" : "last.safetensors"));
}

// The part that the model has not seen, if the data has one.
std::pair<data::Part, const char*> open_for(const nn::Checkpoint& checkpoint, const std::string& path,
                                            const DataFlags& flags, bool labelled) {
  data::OpenOptions options = flags.options(checkpoint.input_shape);
  options.classes = checkpoint.classes;
  options.columns = checkpoint.columns;
  options.labelled = labelled;
  const data::Source source = data::open(path, options);
  if (source.test.examples) return {source.test, "test "};
  return source.validation.examples ? std::pair(source.validation, "validation ") : std::pair(source.train, "");
}

Scores score_with(const nn::Checkpoint& checkpoint, nn::Layer& model, const data::Part& part, Index passes) {
  Scores scores = score(model, part.examples, checkpoint.normalization, passes);
  check(scores.probabilities.size(1) == std::ssize(checkpoint.classes), "the model has ", scores.probabilities.size(1),
        " outputs, but the checkpoint names ", checkpoint.classes.size(), " classes");
  return scores;
}

// A spreadsheet would run a cell that starts like a formula.
std::string csv_cell(const std::string& name) {
  const bool formula =
      name.find_first_of("=+-@\t\r") == 0 && name.find_first_not_of("0123456789", 1) != std::string::npos;
  return text(std::quoted(formula ? "'" + name : name, '"', '"'));
}

void print_predictions(const json& rows, const std::string& format) {
  if (format == "json") {
    std::cout << rows.dump(2, ' ', false, json::error_handler_t::replace) << '\n';
    return;
  }
  if (format == "csv") std::cout << "input,rank,class,probability\n";
  std::size_t width = 0;
  for (const json& row : rows) width = std::max(width, row["input"].get<std::string>().size());
  for (const json& row : rows) {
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
}

}  // namespace

double Scores::accuracy() const { return (probabilities.argmax(1) == labels).to(tarn::float64).mean().item<double>(); }

double Scores::loss() const {
  return tarn::nll_loss(tarn::log(tarn::clamp_min(probabilities, 1e-37)), labels).item<double>();
}

std::vector<std::map<Index, Index>> Scores::confusion() const {
  std::vector<std::map<Index, Index>> counts(static_cast<std::size_t>(probabilities.size(1)));
  const auto guesses = probabilities.argmax(1).to_vector<Index>();
  const auto truths = labels.to_vector<std::size_t>();
  for (std::size_t i = 0; i < truths.size(); ++i) ++counts[truths[i]][guesses[i]];
  return counts;
}

Scores score(nn::Layer& model, const std::shared_ptr<const data::Dataset>& examples,
             const data::Normalization& normalization, Index passes) {
  const tarn::NoGrad no_grad;
  const tarn::RandomState training_stream = tarn::random_state();
  tarn::manual_seed(0);
  model.eval();
  const std::vector<Tensor> parameters = model.parameters();
  std::vector<Tensor> probabilities;
  std::vector<Tensor> labels;
  data::Loader loader(examples, {.normalization = normalization});
  for (const auto& [inputs, targets] : loader) {
    const Tensor x = inputs.to(parameters.empty() ? tarn::float32 : parameters[0].dtype());
    const Tensor sum = tarn::softmax(model(x), 1);
    for (Index pass = 1; pass < passes; ++pass) sum += tarn::softmax(model(x), 1);
    probabilities.push_back(sum / passes);
    if (targets.defined()) labels.push_back(targets);
  }
  tarn::set_random_state(training_stream);
  return {tarn::cat(probabilities), labels.empty() ? Tensor() : tarn::cat(labels)};
}

void eval(const UseOptions& options) {
  const nn::Checkpoint checkpoint = load(options.checkpoint);
  const auto [part, kind] = open_for(checkpoint, options.inputs.at(0), options.data, true);
  const Scores scores = score_with(checkpoint, *checkpoint.build(), part, options.passes);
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
  std::cout << "loss " << fixed(scores.loss(), 4) << '\n' << kind << "accuracy " << percent(scores.accuracy()) << '\n';
}

void predict(const UseOptions& options) {
  const nn::Checkpoint checkpoint = load(options.checkpoint);
  const auto model = checkpoint.build();
  json rows = json::array();
  for (const std::string& path : options.inputs) {
    const data::Part part = open_for(checkpoint, path, options.data, false).first;
    const Tensor probabilities = score_with(checkpoint, *model, part, options.passes).probabilities;
    const auto [values, classes] = tarn::topk(probabilities, std::min(options.top, probabilities.size(1)));
    for (Index i = 0; i < values.size(0); ++i) {
      json top;
      for (Index k = 0; k < values.size(1); ++k) {
        top.push_back({{"class", checkpoint.classes[classes.at<std::size_t>({i, k})]},
                       {"probability", std::round(values.at<double>({i, k}) * 1e6) / 1e6}});
      }
      rows.push_back({{"input", part.names.empty() ? text(path, ':', i + 1) : part.names.data()[i]}, {"top", top}});
    }
  }
  print_predictions(rows, options.format);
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
  const nn::Checkpoint checkpoint = load(options.checkpoint);
  std::cout << nn::summary(*checkpoint.build(),
                           (options.shape.empty() ? checkpoint.input_shape : Shape(options.shape)).with(0, 1))
            << "classes:";
  for (const std::string& name : checkpoint.classes) std::cout << ' ' << std::quoted(printable(name));
  std::cout << '\n';
}

}  // namespace classifier
