// Models out as ONNX, and in from it. docs/onnx.md has the operators and the limits.
#pragma once

#include <tarn/data/loader.hpp>
#include <tarn/nn/module.hpp>

namespace tarn::onnx {
struct Model;
class Interpreter;
}  // namespace tarn::onnx

namespace tarn::nn {

/// For `save_onnx`.
struct OnnxOptions {
  data::Normalization normalization{};  ///< It goes into the graph, before the model.
  Metadata metadata{};
};

/// Writes what the model does in eval mode to inputs like `example`, for any batch size. It returns notes on where the
/// file differs from the model, as for fractional pooling; the file has them too. Throws, naming each op and its layer,
/// if some cannot be written.
std::vector<std::string> save_onnx(const std::filesystem::path& path, const Layer& model, const Tensor& example,
                                   const OnnxOptions& options = {});

/// An input or an output of an ONNX graph.
struct OnnxPort {
  std::string name;
  DType dtype = float32;
  std::optional<Shape> shape{};  ///< -1 stands for a size that is free.
};

/// An ONNX graph whose weights are parameters, under the names that the file has for them.
class OnnxModel : public Layer {
 public:
  /// From bytes in memory, which must hold the weights too. Errors name `source`.
  static OnnxModel parse(std::string_view bytes, std::string_view source = "onnx");
  /// From what `outline` gave, and the `state_dict` with `prefix` before its keys.
  static OnnxModel from_outline(std::string_view outline, const TensorMap& weights, const std::string& prefix);

  /// For a graph with one input and one output. Any batch size will do, even if the file fixes one.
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

  // These three give another graph, which shares the weights.

  /// One for floating examples with their channels first, where Keras has them last, and of the given shape if there is
  /// one.
  OnnxModel for_examples(const Shape& example = {}) const;
  /// One without a last Softmax, LogSoftmax or Sigmoid, and with (N, classes, 1, 1) flattened.
  OnnxModel logits() const;
  /// One that ends before the last linear layer or convolution, and gives (N, features) for a new head to work on.
  /// A network that ends in a residual block has no head, and stays whole.
  OnnxModel without_head() const;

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
