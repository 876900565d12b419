// `export`: a run as ONNX or as C, in floats or in 8-bit integers.
#include <iostream>

#include "../codegen/program.hpp"
#include "../onnx/out/rewriting.hpp"
#include "../terminal/terminal.hpp"
#include "../train/progress.hpp"
#include "../train/tiles.hpp"
#include "../train/wording.hpp"
#include "trained_model.hpp"

namespace tarn::command {
namespace {

// More make the ranges hardly better, and a rare outlier makes all steps coarser.
constexpr Index calibration_examples = 500;

// A run's model with all that its file does after the normalisation.
struct Exported {
  Exported(const nn::Predictor& stored, const Shape& shape) : model(stored.model()), about(stored.about()) {
    about.input_shape = shape;
    const std::vector<Tensor> weights = model.parameters();
    example = zeros(shape.with(0, 1), weights.empty() ? float32 : weights[0].dtype());
  }

  bool decides() const { return !about.thresholds.empty(); }

  std::vector<Tensor> operator()(const std::vector<Tensor>& x) const {
    const nn::AnyModel any(model);
    TensorList outputs = about.mirror ? TensorList(nn::mirror_average(any, x[0])) : any(x);
    outputs[0] = about.in_target_units(outputs[0]);
    if (decides()) outputs.push_back(training::Task::of(about)->decide(outputs[0]));
    return outputs;
  }

  nn::OnnxOptions options(const std::vector<Tensor>& int8_data) const {
    const std::vector<std::string> names =
        decides() ? std::vector<std::string>{"output", "decision"} : std::vector<std::string>();
    return {.normalization = about.normalization, .output_names = names, .int8_data = int8_data};
  }

  // For a layer that does as the file does.
  nn::Predictor predictor_for(nn::Layer& whole) const {
    nn::Checkpoint plain = about;
    plain.normalization = plain.target_normalization = {};
    plain.mirror = false;
    return {whole, plain};
  }

  nn::Layer& model;
  nn::Checkpoint about;
  Tensor example;
};

// The data of --int8.
class Calibration {
 public:
  Calibration(const UseFlags& flags, const Exported& exported)
      : exported_(exported),
        source_(open_for(exported.about, flags, flags.data, true)),
        split_(split_for(source_, flags.data, flags.checkpoint)) {
    list_skipped(source_.damaged);
  }

  // Evenly spread over the training examples, with one tile of each if the model takes tiles.
  Tensor samples() const {
    const data::Part& part = split_.trained_on.examples ? split_.trained_on
                             : source_.train.examples   ? source_.train
                                                        : split_.scored;
    const nn::Checkpoint& about = exported_.about;
    const Index count = std::min(part.size(), calibration_examples);
    std::vector<Tensor> chosen;
    for (Index i = 0; i < count; ++i) {
      chosen.push_back(part.examples->get(i * part.size() / count).input);
      if (!about.conventions.tiled) continue;
      const training::Tiling tiling(chosen.back(), about.input_shape, 0, about.conventions.sample_rate > 0);
      chosen.back() = tiling.cut(i % tiling.count(), i % tiling.count() + 1)[0].clone();
    }
    return stack(chosen);
  }

  std::string scores(const onnx::Model& quantized) const {
    nn::Lambda before([&](const Tensor& x) { return exported_({exported_.about.normalization.for_model(x)})[0]; });
    const nn::OnnxModel file = nn::OnnxModel::parse(onnx::write_model(quantized));
    nn::Lambda after([&](const Tensor& x) { return file.run({x.to(exported_.example.dtype())})[0]; });
    const std::string metric = training::Task::of(exported_.about)->metric_name();
    const auto score = [&](nn::Layer& layer) {
      nn::Predictor predictor = exported_.predictor_for(layer);
      predictor.scores_in_depth = false;
      std::ostream* progress = terminal::is_terminal(std::cerr) ? &std::cerr : nullptr;
      return training::score_with_tally(predictor, split_.scored, progress).metric.value_or(0);
    };
    return text(split_.kind, training::metric_in_words(metric, score(before)), " in floats, and ",
                training::value_in_words(metric, score(after)), " in int8\n");
  }

 private:
  const Exported& exported_;
  data::Source source_;
  Split split_;
};

onnx::Builder onnx_graph(Exported& exported, bool any_size, const std::vector<Tensor>& int8_data) {
  nn::Checkpoint& about = exported.about;
  nn::OnnxOptions options = exported.options(int8_data);
  options.any_size = any_size;
  onnx::Builder graph = onnx::graph_for_onnx(exported.model, std::cref(exported), {exported.example}, options);
  const auto limits_sizes = [](const std::string& note) { return note.starts_with("the input's sizes"); };
  if (about.conventions.resizing.keep_aspect && std::ranges::any_of(graph.notes, limits_sizes)) {
    about.conventions.resizing.keep_aspect = false;
    graph.notes.insert("the pictures are so stretched to one shape, where the run's keep their proportions");
  }
  if (about.conventions.resizing.keep_aspect) graph.notes.insert("the file also takes other heights and widths");
  graph.model.metadata = onnx::metadata_for(about);
  return graph;
}

onnx::Builder c_graph(const Exported& exported, const std::vector<Tensor>& int8_data) {
  return onnx::graph_for_c(exported.model, std::cref(exported), {exported.example}, exported.options(int8_data));
}

// A C file has no metadata, so its header says what a table's features are.
std::vector<std::string> features_in_words(const nn::Checkpoint& about) {
  std::vector<std::string> features;
  const auto add = [&](const std::string& what) { features.push_back(text("input[", features.size(), "]: ", what)); };
  const std::vector<data::ColumnCoding>& codings = about.conventions.codings;
  for (std::size_t c = 0; c < std::max(about.columns.size(), codings.size()); ++c) {
    const std::string name = c < about.columns.size() ? about.columns[c] : text("input column ", c + 1);
    const data::ColumnCoding coding = c < codings.size() ? codings[c] : data::ColumnCoding();
    for (const std::string& word : coding.words) add(text("1 if ", name, " is ", word, ", else 0"));
    if (coding.words.empty()) add(coding.marks_gaps ? text(name, ", or ", coding.fill, " if it is empty") : name);
    if (coding.words.empty() && coding.marks_gaps) add(text("1 if ", name, " is empty, else 0"));
  }
  return features;
}

std::string ports_in_words(const Exported& exported) {
  const Index rate = exported.about.conventions.sample_rate;
  return text(exported.about.input_shape,
              rate > 0 ? text(" of samples from -1 to 1 at ", rate, " Hz") : " in the data's own units", ", and gives ",
              training::Task::of(exported.about)->outputs_in_words());
}

}  // namespace

void export_run(const UseFlags& flags) {
  check(!is_onnx(flags.checkpoint), flags.checkpoint,
        ": this is ONNX already; name the run first, and then the file to write");
  const nn::Predictor stored(flags.checkpoint);
  const Shape shape = flags.shape.empty() ? stored.about().input_shape : Shape(flags.shape);
  check(!shape.empty(), flags.checkpoint, ": the checkpoint has no input shape; give --shape");
  const std::string& path = flags.inputs.at(0);
  const bool is_c = path.ends_with(".c");
  check(is_c || is_onnx(path), path, ": the name of the file to write must end in .onnx or .c");
  check(!is_c || !flags.any_size, "--any-size is for ONNX; a C file takes one size, which --shape sets");
  if (is_c) codegen::check_c_path(path);

  // Both the C file and the samples for --int8 have one shape.
  Exported exported(stored, shape), at_one_size = exported;
  const bool had_aspect = std::exchange(at_one_size.about.conventions.resizing.keep_aspect, false);
  std::optional<Calibration> calibration;
  std::vector<Tensor> int8_data;
  if (!flags.data.empty()) int8_data = {calibration.emplace(flags, at_one_size).samples()};
  const bool any_size = flags.any_size || had_aspect || stored.about().input_shape.empty();
  onnx::Builder graph = is_c ? c_graph(exported, int8_data) : onnx_graph(exported, any_size, int8_data);
  if (is_c && had_aspect)
    graph.notes.insert("the file takes one shape, where the run's pictures keep their proportions");
  if (exported.decides()) graph.notes.insert("a second output, \"decision\", has what the run's thresholds decide");
  graph.model.source = path;
  const std::string scores = calibration ? calibration->scores(graph.model) : "";

  if (is_c) {
    codegen::Program program(exported.model, graph);
    std::vector<std::string> remarks = features_in_words(exported.about);
    remarks.insert(remarks.begin(), "It takes " + ports_in_words(exported) + '.');
    program.save(path, exported.about.classes, remarks);
    std::cout << program.report().table();
  } else {
    core::write_file(path, onnx::write_model(graph.model));
  }
  for (const std::string& note : graph.notes) std::cout << "note: " << printable(note) << '\n';
  const std::string what =
      is_c ? " and its header; it takes floats " : text("; it takes batches of ", exported.example.dtype(), ' ');
  std::cout << printable("wrote " + path + what + ports_in_words(exported)) << '\n';
  const auto is_coded = [](const data::ColumnCoding& coding) { return !coding.words.empty() || coding.marks_gaps; };
  if (std::ranges::any_of(exported.about.conventions.codings, is_coded))
    std::cout << "note: words and empty cells go in as the features that "
              << (is_c ? "the header" : "\"codings\" in its metadata") << " lists\n";
  std::cout << scores;
}

void print_costs(const nn::Predictor& stored, const Shape& shape) {
  try {
    const Exported exported(stored, shape);
    const std::string table = codegen::Program(exported.model, c_graph(exported, {})).report().table();
    std::cout << "\nAs C, in floats (flash and RAM are in bytes):\n" << table;
  } catch (const Error& error) {
    std::cout << "\nIt cannot go out as C: " << printable(error.what()) << '\n';
  }
}

}  // namespace tarn::command
