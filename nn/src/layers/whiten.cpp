#include <tarn/autograd/conv.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/resize.hpp>
#include <tarn/autograd/tape.hpp>
#include <tarn/nn/whiten.hpp>

#include <cmath>

namespace tarn::nn {
namespace {

constexpr Index largest_patch = 256;

// A square matrix, by rows.
struct Matrix {
  explicit Matrix(const Tensor& square) : size(square.size(0)), values(square.to_vector<double>()) {}
  double& operator()(Index row, Index column) { return values.data()[row * size + column]; }

  Index size;
  std::vector<double> values;
};

void rotate(double& x, double& y, double cosine, double sine) {
  std::tie(x, y) = std::pair(cosine * x + sine * y, cosine * y - sine * x);
}

// Jacobi's method: each rotation clears one pair of elements, until the eigenvalues are left on the diagonal. It gives
// the eigenvectors as rows.
Matrix diagonalize(Matrix& symmetric) {
  const Index n = symmetric.size;
  Matrix vectors(eye(n));
  for (int sweep = 0; sweep < 12; ++sweep) {
    for (Index p = 0; p < n; ++p) {
      for (Index q = p + 1; q < n; ++q) {
        const double angle = std::atan2(2 * symmetric(p, q), symmetric(p, p) - symmetric(q, q)) / 2;
        const double cosine = std::cos(angle), sine = std::sin(angle);
        for (Index k = 0; k < n; ++k) rotate(vectors(p, k), vectors(q, k), cosine, sine);
        for (Index k = 0; k < n; ++k) rotate(symmetric(p, k), symmetric(q, k), cosine, sine);
        for (Index k = 0; k < n; ++k) rotate(symmetric(k, p), symmetric(k, q), cosine, sine);
      }
    }
  }
  return vectors;
}

// Filters that each pick one value of a patch.
Tensor pickers(const Shape& patch, DType dtype = float32) {
  return eye(patch.numel(), dtype).reshape(patch.with(0, patch.numel()));
}

void check_pictures(const Tensor& x, const Tensor& weight) {
  check(x.dim() == 4 && x.size(1) == weight.size(1), "Whiten2d: the input must have shape (N, ", weight.size(1),
        ", H, W), got ", x.shape());
}

// The padding is the same at any size, so that an exported file can take any.
Tensor filtered(const Tensor& x, const Tensor& filters, Index stride) {
  const Index before = (filters.size(2) - 1) / 2, after = filters.size(2) / 2;
  return conv2d(pad(x, {before, after, before, after}, {PadMode::replicate}), filters, {}, {.stride = stride});
}

}  // namespace

Whiten2d::Whiten2d(Index in_channels, Index kernel_size, Index stride) : stride_(stride) {
  const Shape patch{in_channels, kernel_size, kernel_size};
  check(in_channels > 0 && kernel_size > 0 && stride > 0 && patch.numel("Whiten2d") <= largest_patch,
        "Whiten2d: needs a positive stride, and a patch of 1 to ", largest_patch, " values; got ", stride, " and ",
        patch);
  weight = buffer("weight", cat({pickers(patch), -pickers(patch)}));
  is_measured = buffer("is_measured", zeros({}, int64));
}

TARN_DEFINE_SPECIAL_MEMBERS(Whiten2d);

std::string Whiten2d::describe() const {
  return text("Whiten2d(", weight.size(1), ", kernel_size=", weight.size(2), ", stride=", stride_, ')');
}

void Whiten2d::measure(const Tensor& pictures) const {
  check_pictures(pictures, weight);
  check(pictures.numel() > 0, "Whiten2d: needs a picture to measure, got shape ", pictures.shape());
  const NoGrad no_grad;
  const Shape patch = weight.shape().without(0);
  const Tensor patches =
      filtered(pictures.to(weight.dtype()), pickers(patch, weight.dtype()), stride_).transpose(0, 1).flatten(1);
  Matrix moments(matmul(patches, patches.transpose(0, 1)) / patches.size(1));
  Matrix filters = diagonalize(moments);
  // A component that hardly varies is noise, and must not be made as strong as the others.
  const double least = 5e-4 * (patches * patches).mean().item<double>();
  for (Index row = 0; row < filters.size; ++row) {
    const double deviation = least > 0 ? std::sqrt(moments(row, row) + least) : 1;
    for (Index k = 0; k < filters.size; ++k) filters(row, k) /= deviation;
  }
  const Tensor whitening = from_vector(filters.values, patch.with(0, filters.size));
  weight.copy_(cat({whitening, -whitening}));
  is_measured.copy_(1);
}

Tensor Whiten2d::forward(const Tensor& x) const {
  check_pictures(x, weight);
  if (is_training() && is_measured.item<Index>() == 0) measure(x);
  return filtered(x, weight, stride_);
}

}  // namespace tarn::nn
