// eval and summary.
#include <iomanip>
#include <iostream>

#include "../terminal/terminal.hpp"
#include "../train/progress.hpp"
#include "trained_model.hpp"

namespace tarn::command {
namespace {

void print_figures(training::Figures table) {
  table.rows.insert(table.rows.begin(), table.headings);
  std::vector<std::size_t> widths(table.headings.size() - 1);
  for (const training::Strings& row : table.rows) {
    for (std::size_t c = 0; c < widths.size(); ++c) widths[c] = std::max(widths[c], row[c].size());
  }
  for (const training::Strings& row : table.rows) {
    for (std::size_t c = 0; c < widths.size(); ++c)
      std::cout << std::setw(static_cast<int>(widths[c])) << row[c] << "  ";
    std::cout << printable(row.back()) << '\n';
  }
  if (!table.note.empty()) std::cout << table.note << '\n';
}

}  // namespace

void eval(const UseFlags& flags) {
  TrainedModel model(flags);
  const std::unique_ptr<training::Task> task = training::Task::of(model.about());
  const auto headline = [&](const nn::Scores& scores) {
    return training::metric_in_words(task->metric_name(), scores.metric.value_or(0));
  };
  const data::Source source = model.open(flags.inputs.at(0), true);
  list_skipped(source.damaged);
  data::check_images({source.format, split_for(source).scored, {}, {}, {}, {}});
  const auto [part, kind, trained_on] = split_for(source, flags.inputs.at(0), flags.checkpoint);
  const nn::Predictor predictor = model.for_data(source, part);
  std::ostream* progress = terminal::is_terminal(std::cerr) ? &std::cerr : nullptr;
  const nn::Scores scores = training::score_with_tally(predictor, part, progress);
  if (trained_on.examples) {
    const nn::Scores on_learnt = training::score_with_tally(predictor, trained_on, progress);
    std::cout << "training " << headline(on_learnt) << " on the " << trained_on.size()
              << " examples that the run learnt from; it held out these:\n";
  }
  print_figures(task->figures(scores));
  std::cout << "loss " << training::fixed(scores.loss, 4) << '\n' << kind << headline(scores) << '\n';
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
