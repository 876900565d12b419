// eval, compare, explore and summary.
#include <iomanip>
#include <iostream>

#include "../explore/explore.hpp"
#include "../terminal/terminal.hpp"
#include "../train/progress.hpp"
#include "../train/results.hpp"
#include "../train/tiles.hpp"
#include "trained_model.hpp"

namespace tarn::command {
namespace {

void print_figures(const training::Figures& table) {
  std::vector<training::Strings> rows{table.headings};
  for (const training::Figures::Line& line : table.rows) {
    rows.emplace_back();
    for (std::size_t c = 0; c < line.values.size(); ++c) rows.back().push_back(table.cell(line, c));
    rows.back().push_back(line.name);
  }
  std::cout << training::in_columns(rows, std::right);
  if (!table.note.empty()) std::cout << printable(table.note) << '\n';
}

// It replaces only a page with the same title.
void save_page(const std::string& path, const std::string& html) {
  const std::string start = html.substr(0, html.find("</title>"));
  check(!std::filesystem::is_regular_file(path) || core::read_file(path, start.size()) == start, path,
        ": it is there already, and is no such page; give another --out");
  core::write_file(path, html);
  std::cout << "saved " << printable(path) << '\n';
}

// Of a picture that is larger than the model's tiles, it takes the first.
nlohmann::json model_to_explore(const UseFlags& flags) {
  check(!flags.inputs.empty(), "explore: name a picture after the run, or nothing at all for the pooling playground");
  check(!is_onnx(flags.checkpoint), flags.checkpoint,
        ": explore needs the layers of a run, a checkpoint or a hub's folder");
  const nn::Predictor predictor = open_model(flags.checkpoint);
  const nn::Checkpoint& about = predictor.about();
  const data::Source source = open_for(about, flags, flags.inputs[0], false);
  if (!source.damaged.empty()) throw data::DamagedFiles(source.damaged);
  const data::Part part = split_for(source).scored;
  Tensor picture = part.examples->get(0).input;
  if (about.conventions.tiled) picture = training::Tiling(picture, about.input_shape, 0, false).cut(0, 1)[0];
  const nlohmann::json layers = explore::look_inside(predictor.model(), picture, about.normalization);
  const Tensor values = predictor.values(predictor(picture.unsqueeze(0)))[0];
  const std::string answer = training::Task::of(about)->answer(values, flags.top).words;
  return {{"title", printable(part.name_of(0) + " in " + flags.checkpoint)},
          {"answer", "The model says:" + printable(answer)},
          {"layers", layers}};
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
  if (flags.format == "json") {
    nlohmann::json all = training::scores_as_json(*task, task->metric_name(), scores);
    const std::string_view name = kind;
    all["part"] = name.empty() ? "all" : name.substr(0, name.size() - 1);
    if (!model.about().thresholds.empty()) all["thresholds"] = model.about().thresholds;
    std::cout << printable(all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) << '\n';
    return;
  }
  if (trained_on.examples) {
    const nn::Scores on_learnt = training::score_with_tally(predictor, trained_on, progress);
    std::cout << "training " << headline(on_learnt) << " on the " << trained_on.size()
              << " examples that the run learnt from; it held out these:\n";
  }
  print_figures(task->figures(scores));
  if (!scores.more.empty()) std::cout << training::more_in_words(scores) << '\n';
  if (scores.interval)
    std::cout << "95% interval " << training::interval_in_words(task->metric_name(), *scores.interval) << '\n';
  std::cout << "loss " << training::fixed(scores.loss, 4) << '\n' << kind << headline(scores) << '\n';
}

void compare(const UseFlags& flags) {
  const nn::Comparison comparison = nn::compare({flags.inputs.begin(), flags.inputs.end()});
  std::cout << comparison.table;
  save_page(flags.out.empty() ? "compare.html" : flags.out, comparison.html);
}

void explore(const UseFlags& flags) {
  const nlohmann::json model = flags.checkpoint.empty() ? nlohmann::json() : model_to_explore(flags);
  save_page(flags.out.empty() ? "explore.html" : flags.out, explore::page_for(model));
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
    if (!flags.shape.empty()) print_costs({*model, nn::Checkpoint()}, flags.shape);
    return;
  }
  const nn::Predictor stored(flags.checkpoint);
  const Shape shape = flags.shape.empty() ? stored.about().input_shape : Shape(flags.shape);
  std::cout << nn::summary(stored.model(), shape.with(0, 1));
  print_classes(stored.about());
  print_costs(stored, shape);
}

void print_classes(const nn::Checkpoint& about) {
  std::cout << "classes:";
  for (const std::string& name : about.classes) std::cout << ' ' << printable(text(std::quoted(name)));
  std::cout << '\n';
}

}  // namespace tarn::command
