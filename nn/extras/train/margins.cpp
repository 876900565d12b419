#include "margins.hpp"

#include <tarn/autograd/create.hpp>

#include <cmath>

namespace tarn::training {

Margins::Margins(Index examples) : sums_(static_cast<std::size_t>(examples)), counts_(sums_) {}

void Margins::add(const std::vector<Index>& positions, const Tensor& logits, const Tensor& labels) {
  if (logits.dim() != 2 || logits.size(0) != std::ssize(positions)) return;  // A loss of one's own may take others.
  const Index classes = logits.size(1);
  std::vector<float> rows = logits.to_vector<float>();
  for (Index i = 0; i < std::ssize(positions); ++i) {
    const auto label = labels.at<Index>({i});
    if (label < 0 || label >= classes) continue;
    float* row = rows.data() + i * classes;
    const float own = std::exchange(row[label], -INFINITY);
    sums_.data()[positions.data()[i]] += own - *std::max_element(row, row + classes);
    counts_.data()[positions.data()[i]] += 1;
  }
}

std::vector<Index> Margins::doubtful(Index most) const {
  std::vector<std::pair<float, Index>> negative;
  for (Index i = 0; i < std::ssize(sums_); ++i) {
    if (sums_.data()[i] < 0) negative.emplace_back(sums_.data()[i] / counts_.data()[i], i);
  }
  std::sort(negative.begin(), negative.end());
  std::vector<Index> positions;
  for (Index i = 0; i < std::min(most, std::ssize(negative)); ++i) positions.push_back(negative.data()[i].second);
  return positions;
}

void Margins::store_in(TensorMap& tensors) const {
  if (sums_.empty()) return;
  tensors["margins.sums"] = from_vector(sums_, {std::ssize(sums_)});
  tensors["margins.counts"] = from_vector(counts_, {std::ssize(counts_)});
}

void Margins::take_from(TensorMap& tensors) {
  for (const auto& [key, values] : {std::pair("margins.sums", &sums_), std::pair("margins.counts", &counts_)}) {
    const auto stored = tensors.extract(key);
    if (!stored) continue;
    check(stored.mapped().numel() == std::ssize(*values), "the checkpoint has ", stored.mapped().numel(),
          " margins for ", values->size(), " examples");
    *values = stored.mapped().to_vector<float>();
  }
}

}  // namespace tarn::training
