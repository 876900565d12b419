#include "batching.hpp"

namespace tarn::onnx {
namespace {

// Decides whether a node gives for joined inputs the join of what it gives for each. A wrong "no" only costs time, so
// that is the answer for whatever no rule covers.
class RowRules {
 public:
  RowRules(const Node& node, const std::vector<Batched>& inputs, const Args& in)
      : node_(node), inputs_(inputs), in_(in), x_(in[0]) {}

  bool allow_joining() const {
    static const Operators elementwise = elementwise_operators();
    if (is_one_of(node_, {"Clip", "Dropout"})) return only_first_is_joined();
    if (node_.op == "CastLike") return true;
    if (elementwise.contains(node_.op)) return !node_.attributes.contains("axis") && broadcasts_by_row();
    if (node_.op == "Gather" && !is_joined(0)) return axis_is_first(0);  // An embedding.
    if (only_first_is_joined()) return keeps_rows_of_first();
    if (!all_have_the_same_rows()) return false;
    if (is_one_of(node_, {"Concat", "GatherElements", "ScatterElements"})) return !axis_is_first(0);
    if (node_.op == "MatMul") return x_.dim() > 2 && in_[1].dim() == x_.dim();
    return node_.op == "GridSample";
  }

 private:
  bool keeps_rows_of_first() const {
    if (is_one_of(node_, {"Conv", "ConvTranspose", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool",
                          "GlobalLpPool", "InstanceNormalization", "GroupNormalization", "LRN", "DepthToSpace",
                          "SpaceToDepth"}))
      return true;
    // Pieces that are joined along the first axis follow each other in row-major order, whatever their shape becomes.
    if (is_one_of(node_, {"Reshape", "Flatten", "Squeeze", "Unsqueeze"})) return keeps_an_axis();
    if (is_one_of(node_, {"Softmax", "LogSoftmax", "Hardmax", "LpNormalization", "TopK"})) return !axis_is_first(-1);
    if (is_one_of(node_, {"ArgMax", "ArgMin", "Split", "Gather"})) return !axis_is_first(0);
    if (is_one_of(node_, {"LayerNormalization", "RMSNormalization"})) return !axis_is_first(-1) && broadcasts_by_row();
    if (is_one_of(node_, {"Resize", "Upsample"})) return resizes_within_rows();
    if (node_.op.starts_with("Reduce")) return spares_first(in_.ints(1, attribute("axes", Ints())));
    if (node_.op == "Slice") return spares_first(in_.ints(3, attribute("axes", Ints())));
    if (node_.op == "CumSum") return spares_first(in_.ints(1));
    if (node_.op == "Transpose") return starts_with(attribute("perm", Ints()), 0);
    if (node_.op == "Tile") return in_[1].numel() == x_.dim() && starts_with(in_.ints(1), 1);
    if (node_.op == "Expand") return expands_within_rows();
    if (node_.op == "Pad") return pads_within_rows();
    if (node_.op == "MaxPool") return node_.outputs.size() == 1;  // Its indices count through the whole tensor.
    if (node_.op == "MatMul") return x_.dim() > 1 && (in_[1].dim() <= 2 || in_[1].dim() < x_.dim());
    if (node_.op == "Gemm") return attribute("transA", Index{0}) == 0 && fits_any_row(in_[2], x_);
    // While the model trains, it is meant to measure the whole batch.
    return node_.op == "BatchNormalization" && attribute("training_mode", Index{0}) == 0;
  }

  bool keeps_an_axis() const {
    const bool has_one_element = in_.shape_in_file().numel() == 1;
    return !has_one_element || is_one_of(node_, {"Flatten", "Unsqueeze"}) ||
           (node_.op == "Reshape" && in_[1].numel() > 0);
  }

  bool resizes_within_rows() const {
    if (node_.attributes.contains("axes") ||
        attribute<std::string>("keep_aspect_ratio_policy", "stretch") != "stretch" ||
        attribute<std::string>("coordinate_transformation_mode", "") == "tf_crop_and_resize")
      return false;
    if (!in_.ints(3).empty()) return starts_with(in_.ints(3), in_.shape_in_file()[0]);
    return starts_with(in_.floats(inputs_.size() == 2 ? 1 : 2, attribute("scales", Floats{1})), 1);
  }

  bool expands_within_rows() const {
    const Ints target = in_.ints(1);
    if (std::ssize(target) != x_.dim()) return std::ssize(target) < x_.dim();
    return target[0] == 1 || target[0] == in_.shape_in_file()[0];
  }

  bool pads_within_rows() const {
    if (in_[3].defined()) return spares_first(in_.ints(3));
    const Ints pads = in_.ints(1, attribute("pads", Ints()));
    return starts_with(pads, 0) && pads[pads.size() / 2] == 0;
  }

  bool broadcasts_by_row() const {
    const auto is_joined = [](const Batched& input) { return input.kind == Batched::joined; };
    const Tensor& rows = std::find_if(inputs_.begin(), inputs_.end(), is_joined)->tensors[0];
    return std::all_of(inputs_.begin(), inputs_.end(), [&](const Batched& input) {
      const Tensor& y = input.tensors[0];
      return is_joined(input) ? y.dim() == rows.dim() && y.size(0) == rows.size(0) : fits_any_row(y, rows);
    });
  }
  static bool fits_any_row(const Tensor& y, const Tensor& rows) {
    return !y.defined() || y.dim() < rows.dim() || (y.dim() == rows.dim() && y.size(0) == 1);
  }

  bool is_joined(std::size_t i) const { return inputs_[i].kind == Batched::joined; }
  bool only_first_is_joined() const {
    for (std::size_t i = 1; i < inputs_.size(); ++i) {
      if (is_joined(i)) return false;
    }
    return true;
  }
  bool all_have_the_same_rows() const {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!is_joined(i) || in_[i].size(0) != x_.size(0)) return false;
    }
    return true;
  }

  bool axis_is_first(Index by_default) const { return !spares_first({attribute("axis", by_default)}); }
  // An empty list may stand for all axes.
  bool spares_first(const Ints& axes) const {
    return !axes.empty() && std::none_of(axes.begin(), axes.end(), [&](Index axis) { return axis_of(x_, axis) == 0; });
  }
  template <class T>
  static bool starts_with(const std::vector<T>& values, std::type_identity_t<T> first) {
    return !values.empty() && values[0] == first;
  }
  template <class T>
  T attribute(const char* name, const T& otherwise) const {
    return attribute_of(node_, name, otherwise);
  }

  const Node& node_;
  const std::vector<Batched>& inputs_;
  const Args& in_;
  Tensor x_;
};

Index count_of_pieces(const Args& call) {
  call.check_whole(call.batch % call.fixed_batch == 0);
  return call.batch / call.fixed_batch;
}

Tensor piece_of(const Batched& all, Index piece, Index pieces) {
  if (all.kind != Batched::joined) return all.tensors.data()[all.kind == Batched::apart ? piece : 0];
  const Index rows = all.tensors[0].size(0) / pieces;
  return all.tensors[0].slice(0, piece * rows, (piece + 1) * rows);
}

bool have_one_shape(const std::vector<Tensor>& pieces) {
  return std::all_of(pieces.begin(), pieces.end(), [&](const Tensor& y) { return y.shape() == pieces[0].shape(); });
}

std::vector<Batched> run_on_each_piece(const Node& node, const Kernel& kernel, const std::vector<Batched>& inputs,
                                       const Args& call) {
  const Index pieces = count_of_pieces(call);
  std::vector<Batched> outputs(node.outputs.size(), {{}, Batched::apart});
  for (Index piece = 0; piece < pieces; ++piece) {
    std::vector<Tensor> tensors(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) tensors[i] = piece_of(inputs[i], piece, pieces);
    const Outputs results = kernel({tensors, call.training, call.room / pieces});
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].tensors.push_back(results[i]);
  }
  for (Batched& output : outputs) {
    if (output.tensors[0].dim() > 0 && have_one_shape(output.tensors))
      output = {{cat(output.tensors)}, Batched::joined};
  }
  return outputs;
}

}  // namespace

std::vector<Batched> run_batched(const Node& node, const Kernel& kernel, const std::vector<Batched>& inputs,
                                 Args call) {
  std::vector<Tensor> tensors;
  Batched::Kind kind = Batched::shared;
  for (const Batched& input : inputs) {
    if (input.kind == Batched::apart || reads_values(node, tensors.size())) kind = std::max(kind, input.kind);
    tensors.push_back(input.tensors[0]);
  }
  call.tensors = tensors;
  const bool draws_for_each = is_random(node) && call.batch != call.fixed_batch;
  if (kind == Batched::apart || draws_for_each ||
      (kind == Batched::joined && !RowRules(node, inputs, call).allow_joining()))
    return run_on_each_piece(node, kernel, inputs, call);

  if (inputs.empty() || inputs[0].kind == Batched::shared) call.batch = call.fixed_batch;
  const Outputs results = kernel(call);
  std::vector<Batched> outputs(node.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = {{results[i]}, kind};
  return outputs;
}

// A file for single samples need not give its output a batch axis.
Tensor rows_of(const Batched& output, const Args& call) {
  const Tensor& y = output.tensors[0];
  if (output.kind == Batched::joined && y.size(0) == call.batch) return y;
  const Index pieces = count_of_pieces(call);
  std::vector<Tensor> each;
  for (Index piece = 0; piece < pieces; ++piece) each.push_back(piece_of(output, piece, pieces));
  const bool has_rows = each[0].dim() > 0 && each[0].size(0) == call.fixed_batch;
  check(have_one_shape(each) && (has_rows || call.fixed_batch == 1), "the graph gives ", each[0].shape(),
        " for a batch of ", call.fixed_batch, ", and not a like result for each sample, so it cannot take ",
        call.batch);
  return has_rows ? cat(each) : stack(each);
}

}  // namespace tarn::onnx
