// Models out as ONNX, and in from it. docs/onnx.md has the operators and the limits.
#pragma once

#include <tarn/data/loader.hpp>
#include <tarn/nn/forward.hpp>

namespace tarn::onnx {
struct Model;
class Interpreter;
}  // namespace tarn::onnx

namespace tarn::nn {

/// For `save_onnx`.
struct OnnxOptions {
  data::Normalization normalization{};  ///< It goes into the graph, for each input, before the model.
  Metadata metadata{};
  /// By default they are `input` and `output`, or for several `input_0`, `input_1` and so on.
  std::vector<std::string> input_names{}, output_names{};
  /// Leave the sizes after the channels of the first input free, if the model allows. A note says if it does not.
  bool any_size = false;
  /// Some hundred typical samples of each input, before normalisation. With them the file is quantised to 8 bits.
  std::vector<Tensor> int8_data{};
};

/// Writes what `forward`, which uses the model's weights, does in eval mode to inputs like the examples, for any batch
/// size. It returns notes on where the file differs from the model, as for fractional pooling; the file has them too.
/// Throws, naming each op and its layer, if some cannot be written.
std::vector<std::string> save_onnx(const std::filesystem::path& path, const Module& model, const Forward& forward,
                                   const std::vector<Tensor>& examples, const OnnxOptions& options = {});
/// The same for the model's own `forward`.
template <class M>
std::vector<std::string> save_onnx(const std::filesystem::path& path, M&& model, const std::vector<Tensor>& examples,
                                   const OnnxOptions& options = {}) {
  return save_onnx(path, model, forward_of(model), examples, options);
}
/// The same for one input.
template <class M>
std::vector<std::string> save_onnx(const std::filesystem::path& path, M&& model, const Tensor& example,
                                   const OnnxOptions& options = {}) {
  return save_onnx(path, model, forward_of(model), {example}, options);
}

/// An input or an output of an ONNX graph.
struct OnnxPort {
  std::string name;
  DType dtype = float32;
  std::optional<Shape> shape{};  ///< -1 stands for a size that is free.
};

/// For `OnnxModel::normalization_for`: pixels from 0 to 255, or any other data.
enum class OnnxData { pixels, other };

/// An ONNX graph whose weights are parameters, under the names that the file has for them.
class OnnxModel : public Layer {
 public:
  /// From bytes in memory, which must hold the weights too. Errors name `source`.
  static OnnxModel parse(std::string_view bytes, std::string_view source = "onnx");
  /// From what `outline` gave, and the `state_dict` with `prefix` before its keys.
  static OnnxModel from_outline(std::string_view outline, const TensorMap& weights, const std::string& prefix);

  /// For a graph with one input and one output. If the file fixes the batch size, a larger input gets what separate
  /// batches of that size would get.
  Tensor forward(const Tensor& x) const override;
  /// For any graph: the outputs, given the inputs, each in the file's order.
  std::vector<Tensor> run(const std::vector<Tensor>& values) const;

  /// What `run` takes.
  const std::vector<OnnxPort>& inputs() const;
  /// What it gives.
  const std::vector<OnnxPort>& outputs() const;
  /// The file's own.
  const Metadata& metadata() const;
  /// The operators that run on an input of this shape, with their output shapes and parameter counts.
  std::string table(const Shape& input) const;
  std::string describe() const override;

  /// What data needs before it goes in, if the file says so or the graph scales its input. An empty one is none.
  std::optional<data::Normalization> normalization_for(OnnxData kind) const;
  /// True if it ends in a Softmax or a Sigmoid, false if it gives logits, and nothing if the graph leaves that open.
  std::optional<bool> gives_probabilities() const;

  // These four give another graph, which shares the weights.

  /// One that gives only the first output.
  OnnxModel first_output() const;
  /// One for floating examples with their channels first, where Keras has them last or leaves them out, and of the
  /// given shape if there is one.
  OnnxModel for_examples(const Shape& example = {}) const;
  /// One without a last Softmax, LogSoftmax or Sigmoid, and with (N, classes, 1, 1) flattened.
  OnnxModel logits() const;
  /// One that gives (N, features) for a new head to work on. It ends before the last layer if that gives the classes,
  /// and stays whole if there is no such head. Where the graph leaves that open it throws, and `features` must name the
  /// node or the tensor to end at.
  OnnxModel without_head(const std::string& features = "") const;

  /// The graph as ONNX, with keys of the `state_dict` in place of the weights.
  std::string outline() const;

 private:
  explicit OnnxModel(onnx::Model model);
  friend std::unique_ptr<OnnxModel> load_onnx(const std::filesystem::path& path);

  std::shared_ptr<const onnx::Interpreter> interpreter_;
};

/// Reads a file, and any weights that lie beside it. The model is in eval mode. Throws with a list of all that tarn
/// does not support.
std::unique_ptr<OnnxModel> load_onnx(const std::filesystem::path& path);

}  // namespace tarn::nn
