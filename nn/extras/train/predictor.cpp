#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/nn/pretrained.hpp>

#include <cmath>

#include "../onnx/classifier.hpp"
#include "../tasks/task.hpp"
#include "fingerprint.hpp"
#include "modes.hpp"
#include "tiles.hpp"

namespace tarn::nn {
namespace {

std::filesystem::path checkpoint_in(const std::filesystem::path& run) {
  if (!is_directory(run) || is_pretrained(run)) return run;
  return run / (exists(run / "best.safetensors") ? "best.safetensors" : "last.safetensors");
}

std::shared_ptr<Layer> build_model(const Checkpoint& checkpoint, const std::filesystem::path& file) try {
  std::shared_ptr<Layer> model = checkpoint.build();
  if (checkpoint.input_shape.empty()) return model;  // A program of one's own need not have stored it.
  const Shape batch = checkpoint.input_shape.with(0, 2);
  checkpoint.normalization(zeros(batch));
  const Shape output = model->output_shape(batch);
  check(checkpoint.classes.empty() || (output.size() > 1 && output[1] == std::ssize(checkpoint.classes)) ||
            (output.numel() == 2 && checkpoint.classes.size() == 2),
        "the model gives ", output, " for input ", batch, ", but the checkpoint names ", checkpoint.classes.size(),
        " classes");
  return model;
} catch (const Error& error) {
  fail(file.string(), ": ", error.what());
}

// The square of a larger number is beyond float32.
constexpr double largest_input = 1e19;

void check_examples(const TensorList& inputs, const TensorList& outputs, const data::Part& part, Index first) {
  const Index count = inputs[0].size(0);
  Tensor sizes = zeros({count});
  for (const Tensor& input : inputs) sizes = maximum(sizes, abs(input).reshape({count, -1}).amax(1));
  Tensor sound = sizes < largest_input;
  for (const Tensor& output : outputs) {
    check(output.dim() > 0 && output.size(0) == count && output.numel() > 0, "the model gives shape ", output.shape(),
          " for ", count, " examples");
    sound = sound & isfinite(output.reshape({count, -1}).amax(1));
  }
  const auto worst = (~sound).argmax().item<Index>();
  if (sound.at<bool>({worst})) return;
  const std::string name = part.name_of(first + worst);
  const auto size = sizes.at<double>({worst});
  check(!std::isnan(size), name, " holds NaN");
  check(size < 1e6, name, " holds a value that is too large for the model, ", size,
        " once normalised; does it stand for a missing one?");
  fail(name, " makes the model give NaN; train it again with a lower `lr`");
}

// A dense output is poor near a tile's edge. A sound's event should lie whole within some tile.
training::Tiling tiling_of(const Tensor& example, const Checkpoint& about) {
  return {example, about.input_shape, training::Task::of(about)->is_dense() ? 0.25 : 0.5,
          about.conventions.sample_rate > 0};
}

const Tensor& only_output(const TensorList& outputs) {
  check(outputs.size() == 1, "Predictor: the model gives ", outputs.size(), " outputs; get them all from `run`");
  return outputs[0];
}

}  // namespace

Predictor::Stored Predictor::open(const std::filesystem::path& run, const OnnxPredictorOptions& options) {
  if (!onnx::is_onnx(run)) {
    check(options.classes.empty() && options.shape.empty() && !options.normalization && !options.gives_probabilities &&
              !options.resizing,
          run.string(), ": the options are for an .onnx file; a checkpoint has its own");
    const Checkpoint about = is_pretrained(run) ? load_pretrained(run) : Checkpoint::load(checkpoint_in(run));
    return {about, build_model(about, checkpoint_in(run))};
  }
  onnx::Classifier classifier(run.string(), options.shape);
  const auto model = std::make_shared<onnx::Logits>(classifier, options);
  Checkpoint& about = classifier.about;
  const auto normalization =
      options.normalization ? options.normalization : classifier.model.normalization_for(OnnxData::pixels);
  check(normalization || about.input_shape.size() != 3, run.string(),
        ": the file does not say how the model wants its pixels; give a `normalization`, or an empty one for none");
  about.normalization = normalization.value_or(data::Normalization());
  about.conventions.resizing = options.resizing.value_or(about.conventions.resizing);
  return {about, model};
}

Predictor::Predictor(const std::filesystem::path& run, const OnnxPredictorOptions& options)
    : Predictor(open(run, options)) {}

Predictor::Predictor(Stored stored)
    : about_(std::move(stored.about)), built_(std::move(stored.model)), model_(*built_) {
  compiled.emplace(model_);
}

Predictor::Predictor(const AnyModel& model, const std::filesystem::path& run)
    : Predictor(model, Checkpoint::load(checkpoint_in(run))) {
  try {
    model.module().load_state_dict(about_.weights);
  } catch (const Error& error) {
    fail(checkpoint_in(run).string(), ": ", error.what());
  }
  pin_weights();
}

Predictor::Predictor(AnyModel model, Checkpoint about) : about_(std::move(about)), model_(std::move(model)) {}

Layer& Predictor::model() const {
  Layer* layer = model_.layer();
  if (layer == nullptr) fail("Predictor: model() gives a Layer, which ", model_.module().describe(), " is not");
  return *layer;
}

void Predictor::pin_weights() { pinned_ = std::make_shared<training::WeightWatch>(model_.module()); }

void Predictor::evaluate(core::Callback<> work) const {
  check(!pinned_ || !pinned_->has_changed(model_.module()),
        "Predictor: the model no longer has the weights of this predictor's run; give each run a model of its own, or "
        "predict with the new weights by Predictor(model, old.about())");
  const NoGrad no_grad;
  const RandomScope own({.seed = 0});
  const training::InEvalMode eval_mode(model_.module());
  work();
  if (pinned_) pinned_->accept(model_.module());  // Its `forward` may write to a buffer.
}

void Predictor::check_shapes(const TensorList& inputs) const {
  const std::vector<Shape>& more = about_.more_input_shapes;
  if (about_.input_shape.empty() && more.empty()) return;
  check(inputs.size() == more.size() + 1, "Predictor: the model was trained on ", more.size() + 1,
        " inputs for each example, but got ", inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Shape& example = i == 0 ? about_.input_shape : more[i - 1];
    const Shape& batch = inputs[i].shape();
    check(batch.size() == example.size() + 1, "Predictor: needs a batch of examples such as ", example, ", got shape ",
          batch);
    const bool can_be_tiled = about_.conventions.tiled && batch[1] == example[0] && batch.numel() > 0;
    const bool keeps_aspect = about_.conventions.resizing.keep_aspect && batch[1] == example[0];
    check(any_size || can_be_tiled || keeps_aspect || batch.without(0) == example,
          "Predictor: the model was trained on examples of shape ", example, ", but got ", batch.without(0),
          "; resize pictures with load_image's `size` or data::open(path, about().open_options()), or set `any_size` "
          "if the model suits any");
  }
}

// No more than training took at once. If that is not known, no more than two million input values.
Index Predictor::examples_at_a_time() const {
  const Index by_size = (Index{1} << 21) / std::max<Index>(about_.input_shape.numel(), 1);
  return batch_size > 0 ? batch_size : std::clamp<Index>(about_.batch_size > 0 ? about_.batch_size : by_size, 1, 64);
}

TensorList Predictor::averaged_passes(const TensorList& normalized) const {
  check(passes > 0 && batch_size >= 0, "Predictor: needs passes > 0 and batch_size >= 0, got ", passes, " and ",
        batch_size);
  const AnyModel& network = compiled ? *compiled : model_;
  const auto one_pass = [&] {
    TensorList outputs = about_.mirror ? TensorList(mirror_average(network, normalized[0])) : network(normalized);
    outputs[0] = about_.in_target_units(outputs[0]);
    return outputs;
  };
  if (passes == 1) return one_pass();
  const std::unique_ptr<training::Task> task = training::Task::of(about_);
  const bool are_logits = task->has_classes();
  TensorList sums;
  for (Index pass = 0; pass < passes; ++pass) {
    const TensorList outputs = one_pass();
    sums.resize(outputs.size(), zeros({}));
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] = sums[i] + (are_logits ? task->values(outputs[i]) : outputs[i]);
  }
  for (Tensor& sum : sums) sum = are_logits ? log(clamp_min(sum / passes, 1e-37)) : sum / passes;
  return sums;
}

void Predictor::run_tiles(const training::Tiling& tiling,
                          const std::function<void(Index, const Tensor&)>& consume) const {
  for (Index first = 0; first < tiling.count(); first += examples_at_a_time()) {
    const Tensor outputs = only_output(averaged_passes(tiling.cut(first, first + examples_at_a_time())));
    for (Index i = 0; i < outputs.size(0); ++i) consume(first + i, outputs[i]);
  }
}

// For one example.
Tensor Predictor::by_tiles(const Tensor& normalized) const {
  const training::Tiling tiling = tiling_of(normalized, about_);
  const bool is_dense = training::Task::of(about_)->is_dense();
  Tensor whole;
  run_tiles(tiling, [&](Index i, const Tensor& output) {
    if (i == 0)
      whole = zeros(is_dense ? normalized.shape().without(0).with(0, output.size(0)) : output.shape(), output.dtype());
    is_dense ? tiling.paste(output, i, whole) : void(whole += output / tiling.count());
  });
  return whole;
}

TensorList Predictor::outputs_for(const TensorList& normalized) const {
  const Tensor& batch = normalized[0];
  if (!about_.conventions.tiled || any_size || batch.shape().without(0) == about_.input_shape)
    return averaged_passes(normalized);
  std::vector<Tensor> outputs;
  for (Index i = 0; i < batch.size(0); ++i) outputs.push_back(by_tiles(batch[i]));
  return stack(outputs);
}

void Predictor::each_tile(const Tensor& example,
                          const std::function<void(const Shape&, const Tensor&)>& consume) const {
  check(about_.conventions.tiled, "Predictor: each_tile needs a model that was trained on tiles");
  check_shapes(example.unsqueeze(0));
  const training::Tiling tiling = tiling_of(about_.normalization.for_model(example.unsqueeze(0))[0], about_);
  evaluate([&] { run_tiles(tiling, [&](Index i, const Tensor& output) { consume(tiling.start(i), output); }); });
}

bool Predictor::has_log_probabilities() const {
  const auto* imported = dynamic_cast<const onnx::Logits*>(model_.layer());
  return imported != nullptr && imported->has_probabilities;
}

Tensor Predictor::values(const Tensor& outputs) const {
  Tensor each = has_log_probabilities() ? exp(outputs) : training::Task::of(about_)->values(outputs);
  check(about_.classes.empty() || (each.dim() > 1 && each.size(1) == std::ssize(about_.classes)), "the model gives ",
        outputs.shape(), ", and not a logit for each of its classes");
  if (has_log_probabilities() && each.max().item<double>() > 1.001)
    fail("the model gives ", each.max().item<double>(), ", which is no probability; set `gives_probabilities`");
  return each;
}

Tensor Predictor::decide(const TensorList& inputs) const { return training::Task::of(about_)->decide((*this)(inputs)); }

TensorList Predictor::run(const TensorList& inputs) const {
  check_shapes(inputs);
  TensorList outputs;
  evaluate([&] { outputs = outputs_for(about_.normalization.for_model(inputs)); });
  return outputs;
}

Tensor Predictor::operator()(const TensorList& inputs) const { return only_output(run(inputs)); }

void Predictor::run(const data::Part& part,
                    const std::function<void(Index, const TensorList&, const TensorList&)>& consume) const {
  const bool sizes_differ = about_.conventions.tiled || about_.conventions.resizing.keep_aspect;
  data::Loader loader(
      part.examples,
      {.batch_size = sizes_differ ? 1 : examples_at_a_time(), .seed = 0, .normalization = about_.normalization});
  evaluate([&] {
    Index first = 0;
    for (const data::Example& batch : loader) {
      const TensorList inputs = batch.inputs();
      check_shapes(inputs);
      const TensorList outputs = outputs_for(inputs);
      check_examples(inputs, outputs, part, first);
      consume(first, outputs, batch.targets());
      first += batch.input.size(0);
      if (on_batch) on_batch(batch.input.size(0));
    }
  });
}

void Predictor::each_batch(const data::Part& part, const Consumer& consume) const {
  run(part, [&](Index first, const TensorList& outputs, const TensorList& targets) {
    check(targets.size() <= 1, "Predictor: the examples have ", targets.size(), " targets; get them all from `run`");
    consume(first, only_output(outputs), targets.empty() ? Tensor() : targets[0]);
  });
}

}  // namespace tarn::nn
