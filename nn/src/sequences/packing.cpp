// Sequences of unequal length.
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/replay.hpp>
#include <tarn/autograd/resize.hpp>
#include <tarn/nn/recurrent.hpp>

namespace tarn::nn {
namespace {

Tensor with_more_steps(const Tensor& x, Index before, Index after, double value) {
  std::vector<Index> margins(2 * static_cast<std::size_t>(x.dim() - 1));
  margins.insert(margins.end(), {before, after});
  return before + after == 0 ? x : pad(x, margins, {.value = value});
}

Tensor filled_beyond(const Tensor& lengths, const Tensor& x, double value) {
  const Shape steps_by_batch = Shape::filled(x.dim() - 2, 1).with(0, x.size(1)).with(0, x.size(0));
  return masked_fill(x, ~ops::within_lengths(x.size(0), lengths).reshape(steps_by_batch), value);
}

Index longest_of(const std::vector<Index>& lengths) { return lengths.empty() ? 0 : std::ranges::max(lengths); }

}  // namespace

Tensor pad_sequence(const std::vector<Tensor>& sequences, const PadSequenceOptions& options) {
  check(!sequences.empty(), "pad_sequence: needs at least one sequence");
  Index longest = 0;
  for (const Tensor& x : sequences) {
    check(x.dim() > 0 && x.shape().without(0) == sequences[0].shape().without(0),
          "pad_sequence: sequences (steps, ...) may differ only in their steps, got ", sequences[0].shape(), " and ",
          x.shape());
    longest = std::max(longest, x.size(0));
  }
  std::vector<Tensor> padded;
  for (const Tensor& x : sequences) {
    const Index missing = longest - x.size(0);
    const Index before = options.padding_side == PaddingSide::left ? missing : 0;
    padded.push_back(with_more_steps(x.to(sequences[0].dtype()), before, missing - before, options.padding_value));
  }
  return stack(padded, options.batch_first ? 0 : 1);
}

PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths, const PackOptions& options) {
  const char* op = "pack_padded_sequence";
  check(input.dim() >= 2, op, ": the input needs axes for the steps and the batch, got shape ", input.shape());
  const Tensor x = options.batch_first ? input.transpose(0, 1) : input;
  ops::check_lengths(op, lengths, x.size(1), 1, x.size(0));
  // A graph would put the copy off, and then `pad_packed_sequence` could not read lengths that are constants.
  return {filled_beyond(lengths, x, 0), graph::is_capturing() ? lengths : lengths.clone()};
}

std::pair<Tensor, Tensor> pad_packed_sequence(const PackedSequence& sequence, const UnpackOptions& options) {
  const auto& [padded, lengths] = sequence;
  // Given a total_length, no value is read, so the model can be exported with its lengths as an input.
  const Index steps = options.total_length ? *options.total_length : longest_of(lengths.to_vector<Index>());
  ops::check_lengths("pad_packed_sequence: total_length", lengths, padded.size(1), 1, steps);
  const Tensor whole = with_more_steps(padded.slice(0, 0, steps), 0, std::max<Index>(steps - padded.size(0), 0), 0);
  const Tensor x = options.padding_value == 0 ? whole : filled_beyond(lengths, whole, options.padding_value);
  return {options.batch_first ? x.transpose(0, 1) : x, lengths.clone()};
}

}  // namespace tarn::nn
