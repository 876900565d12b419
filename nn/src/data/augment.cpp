#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/tape.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/data/augment.hpp>

#include <cmath>
#include <numbers>
#include <span>

namespace tarn::data {
namespace {

// A change of place, which is made to inputs and to masks alike. Both come as (N, C, spatial...).
using Move = std::function<Tensor(const Tensor&)>;

// A number for each example, uniform between the bounds.
Tensor drawn(Index count, double low, double high) { return rand({count}, float64) * (high - low) + low; }

// Such numbers, ready to broadcast over a batch.
Tensor by_example(const Tensor& numbers, const Tensor& batch) {
  return numbers.reshape(Shape::filled(batch.dim() - 1, 1).with(0, -1)).to(batch.dtype());
}

// A table (N, length), ready to broadcast over a batch along one of its axes.
Tensor along(const Tensor& table, int axis, int rank) {
  Shape shape = Shape::filled(rank, 1);
  shape[0] = table.size(0);
  shape[axis] = table.size(1);
  return table.reshape(shape);
}

// For each example and position along an axis, the position to take its value from, or -1 for a zero.
using Sources = std::vector<Index>;

Sources shifted_positions(const std::vector<Index>& shifts, Index length, Index most, PadMode mode) {
  const Index margin = std::min(most, mode == PadMode::reflect ? length - 1 : length);
  const Sources padded = pad(arange(length, float64), {margin, margin}, {mode, -1}).to_vector<Index>();
  Sources from;
  for (const Index shift : shifts) {
    const auto first = padded.begin() + margin - std::clamp(shift, -margin, margin);
    from.insert(from.end(), first, first + length);
  }
  return from;
}

// Within `edge` of a row's ends there may be padding. Between those, it is a piece of the source, perhaps reversed.
template <class T>
void copy_row(const T* in, T* out, const Index* from, Index length, Index edge) {
  const Index last = length - 1;
  for (Index i = 0; i < std::min(edge, length); ++i) {
    out[i] = from[i] < 0 ? T() : in[from[i]];
    out[last - i] = from[last - i] < 0 ? T() : in[from[last - i]];
  }
  if (2 * edge >= length) return;
  const Index begin = from[edge], end = from[last - edge];
  if (begin <= end)
    std::copy(in + begin, in + end + 1, out + edge);
  else
    std::reverse_copy(in + end, in + begin + 1, out + edge);
}

// Moves each example of a batch along all of its spatial axes, in one pass.
struct Shifting {
  Array operator()(const Array& batch) const {
    const Array x = batch.contiguous();
    const Array y = Array::empty(x.shape(), x.dtype());
    const Index channels = x.size(1);
    const Index plane = y.strides()[1];
    core::dispatch(x.dtype(), [&]<class T>() {
      core::parallel_for(x.size(0) * channels, plane, [&, in = x.data<T>(), out = y.writable<T>()](Index i, Index end) {
        for (; i < end; ++i) copy(in + i * plane, out + i * plane, y, i / channels, 2);
      });
    });
    return y.in_order(batch.memory_order());
  }

  // Fills the part of y that starts at `out` and spans the axes from `axis` on.
  template <class T>
  void copy(const T* in, T* out, const Array& y, Index example, int axis) const {
    const Index length = y.shape()[axis], stride = y.strides()[axis];
    const Index* from = sources.data()[axis].data() + example * length;
    if (axis == y.rank() - 1) return copy_row(in, out, from, length, most);
    for (Index i = 0; i < length; ++i) {
      if (from[i] < 0)
        std::fill_n(out + i * stride, stride, T());
      else
        copy(in + from[i] * stride, out + i * stride, y, example, axis + 1);
    }
  }

  std::array<Sources, max_rank> sources;  // By axis.
  Index most;                             // No shift is longer.
};

Move shifting_and_flipping(const Augmentation& a, const Shape& shape) {
  const int last = shape.size() - 1;
  std::vector<Index> flipped;
  std::array<std::vector<Index>, max_rank> shifts;
  const RandomState start = core::reserve_random(shape[0] * max_rank);
  for (Index i = 0; i < shape[0]; ++i) {
    RandomState stream{start.seed, start.position + static_cast<std::uint64_t>(i * max_rank)};
    if (a.flip && stream.below(2) == 1) flipped.push_back(i);
    for (int axis = last; axis >= 2; --axis) shifts.data()[axis].push_back(stream.below(2 * a.shift + 1) - a.shift);
  }
  Shifting shifting{{}, a.shift};
  for (int axis = 2; axis <= last; ++axis)
    shifting.sources.data()[axis] = shifted_positions(shifts.data()[axis], shape[axis], a.shift, a.padding_mode);
  const Index width = shape[last];
  for (const Index i : flipped) {
    for (Index& from : std::span(shifting.sources.data()[last].data() + i * width, static_cast<std::size_t>(width)))
      from = from < 0 ? from : width - 1 - from;
  }
  return [shifting = std::move(shifting)](const Tensor& x) {
    if (!needs_grad(x)) return Tensor(shifting(x.array()));
    // For a gradient, move the elements' numbers, from 1, and pick by those. Number 0 is a zero.
    const Tensor numbers(shifting((arange(x.numel()) + 1).array().reshape(x.shape())));
    return gather(pad(x.flatten(), {1, 0}), 0, numbers.flatten()).reshape(x.shape());
  };
}

// The matrices (N, 2, 3) that take an output's place to the input's, with both from -1 to 1 across the image.
Tensor warp_matrices(const Augmentation& a, Index count, Index height, Index width) {
  const Tensor angle = drawn(count, -a.rotate, a.rotate) * (std::numbers::pi / 180);
  const Tensor zoom = drawn(count, 1 - a.scale, 1 + a.scale);
  const Tensor area = drawn(count, a.crop_area, 1);
  const double widest = a.crop_area < 1 ? std::log(4.0 / 3) : 0;
  const Tensor wide = height == 1 ? area : clamp(sqrt(area * exp(drawn(count, -widest, widest))), area, 1);
  const Tensor tall = area / wide;
  const Tensor centre_x = drawn(count, -1, 1) * (1 - wide);
  const Tensor centre_y = drawn(count, -1, 1) * (1 - tall);

  // A turn is rigid in pixels, and so not in these units unless the image is square.
  const double aspect = static_cast<double>(width) / static_cast<double>(height);
  const Tensor straight = cos(angle) / zoom;
  const Tensor across = sin(angle) / zoom;
  return stack({wide * straight, -wide * across / aspect, centre_x, tall * across * aspect, tall * straight, centre_y},
               1)
      .reshape({count, 2, 3});
}

Move warping(const Augmentation& a, const Shape& shape) {
  check(shape.size() == 4 || (shape.size() == 3 && a.rotate == 0),
        "Augmentation: `rotate` needs images, and `scale` and `crop_area` images or signals; got a batch of shape ",
        shape);
  const Shape images = shape.size() == 4 ? shape : shape.with(2, 1);
  const Tensor matrices = warp_matrices(a, shape[0], images[2], images[3]);
  // A crop stays inside, but for the outer halves of the outermost pixels.
  const PadMode outside = a.rotate == 0 && a.scale == 0 ? PadMode::border : a.padding_mode;
  return [=](const Tensor& x) {
    const bool blends = is_floating(x.dtype());
    const Tensor values = x.to(blends ? x.dtype() : float64).reshape({x.size(0), -1, images[2], images[3]});
    const Tensor grid = affine_grid(matrices.to(values.dtype()), images);
    return grid_sample(values, grid, {blends ? Interpolation::bilinear : Interpolation::nearest, outside})
        .reshape(x.shape())
        .to(x.dtype());
  };
}

Shape axes_from(int first, const Tensor& x) {
  Shape axes;
  for (int axis = first; axis < x.dim(); ++axis) axes.push_back(axis);
  return axes;
}

Tensor erased(const Tensor& x, double probability) {
  const Index count = x.size(0);
  const int rank = x.dim() - 2;
  const Tensor side = pow(drawn(count, 0.02, 1.0 / 3), 1.0 / rank);
  const Tensor stretch = exp(drawn(count, -0.5, 0.5));
  Tensor inside = along(drawn(count, 0, 1).unsqueeze(1), 1, x.dim()) < probability;
  for (int axis = 2; axis < x.dim(); ++axis) {
    // The last two axes trade length, which keeps the area.
    const Tensor share = rank == 1 || axis < x.dim() - 2 ? side : axis == x.dim() - 1 ? side * stretch : side / stretch;
    const Tensor length = clamp(round(share * x.size(axis)), 1, x.size(axis));
    const Tensor start = floor(drawn(count, 0, 1) * (x.size(axis) - length + 1));
    const Tensor offsets = arange(x.size(axis)) - start.unsqueeze(1);
    inside = inside & along((offsets >= 0) & (offsets < length.unsqueeze(1)), axis, x.dim());
  }
  return where(inside, x.mean(axes_from(2, x), true), x);
}

// Beta(alpha, alpha) is a function of Student's t with 2 alpha degrees of freedom, which two uniform numbers give.
Tensor beta_shares(Index count, double alpha) {
  const Tensor radius = sqrt(clamp_max(pow(1 - drawn(count, 0, 1), -1 / alpha), 1e300) - 1);
  const Tensor t = radius * cos(drawn(count, 0, 2 * std::numbers::pi));
  return 0.5 + 0.5 * t / sqrt(1 + t * t);
}

// Class numbers (N, ...) as probabilities (N, classes, ...).
Tensor as_probabilities(const Tensor& labels, Index classes, DType dtype) {
  check(classes > 0, "Augmentation: mixup of class numbers needs their count in `classes`");
  check(labels.min().item<Index>() >= 0 && labels.max().item<Index>() < classes,
        "Augmentation: mixup needs labels from 0 to ", classes - 1, ", got some from ", labels.min().item<Index>(),
        " to ", labels.max().item<Index>());
  const Tensor numbers = arange(classes).reshape(Shape::filled(labels.dim(), 1).with(1, classes));
  return (labels.unsqueeze(1) == numbers).to(dtype);
}

Example mixed(const Tensor& input, TensorList targets, double alpha, Index classes) {
  const Tensor shares = beta_shares(input.size(0), alpha);
  const Tensor partners = randperm(input.size(0));
  const auto blend = [&](const Tensor& x) {
    const Tensor other = index_select(x, 0, partners);
    Tensor blended = x - other;
    blended *= by_example(shares, x);
    blended += other;
    return blended;
  };
  for (Tensor& target : targets)
    target = blend(is_floating(target.dtype()) ? target : as_probabilities(target, classes, input.dtype()));
  return Example::of(blend(input), targets);
}

// Whether a batch of targets has a value for each place of the input, and so moves with it. One class number stays.
// Any others may be coordinates, coarser maps, or values that hold wherever the input lies.
bool moves_along(const Tensor& target, const Shape& input) {
  const Shape spatial = input.sub(2, input.size());
  if (target.dim() > spatial.size() && target.shape().sub(target.dim() - spatial.size(), target.dim()) == spatial)
    return true;
  check(target.numel() == target.size(0) && !is_floating(target.dtype()), "Augmentation: cannot tell how targets of ",
        target.dtype(), " and shape ", target.shape(), " move with inputs of shape ", input,
        ". Maps move if their shape ends in ", spatial,
        ", and coordinates need a transform of your own. If the targets hold wherever the input lies, "
        "use an Augmentation with `move_targets = false`");
  return false;
}

}  // namespace

void Augmentation::validate() const {
  const auto within = [](const char* name, double value, double low, double high) {
    check(value >= low && value <= high, "Augmentation: `", name, "` must be from ", low, " to ", high, ", got ",
          value);
  };
  within("shift", static_cast<double>(shift), 0, 1 << 20);
  within("rotate", rotate, 0, 180);
  within("scale", scale, 0, 0.99);
  within("crop_area", crop_area, 0.001, 1);
  within("brightness", brightness, 0, 1);
  within("contrast", contrast, 0, 1);
  within("erase", erase, 0, 1);
  within("mixup", mixup, 0, 1000);
  check(padding_mode != PadMode::circular, "Augmentation: padding_mode must be zeros, replicate or reflect");
}

Example Augmentation::operator()(const Example& batch) const {
  validate();
  check(batch.more_inputs.empty(),
        "Augmentation: cannot tell whether several inputs should change alike, as a picture and its mask do, or each "
        "by itself; augment them in a transform of your own");
  const Shape shape = batch.input.shape();
  const bool warps = rotate > 0 || scale > 0 || crop_area < 1;
  check(shape.size() >= (warps || shift > 0 || flip || erase > 0 ? 3 : 2) && shape.numel() > 0,
        "Augmentation: needs a batch (N, C, spatial...), or (N, features) without `shift`, `flip`, `rotate`, `scale`, "
        "`crop_area` and `erase`; got shape ",
        shape);
  Tensor x = batch.input;
  TensorList targets = batch.targets();
  for (const Tensor& target : targets) {
    check(target.dim() > 0 && target.size(0) == shape[0], "Augmentation: the batch has ", shape[0],
          " inputs, and needs as many targets");
  }
  if (warps || brightness > 0 || contrast > 0 || erase > 0 || mixup > 0) x = x.to(std::max(x.dtype(), float32));

  const auto move = [&](const Move& change) {
    x = change(x);
    const Shape as_channels = shape.sub(2, shape.size()).with(0, -1).with(0, shape[0]);
    for (Tensor& target : targets) {
      if (move_targets && moves_along(target, shape))
        target = change(target.reshape(as_channels)).reshape(target.shape());
    }
  };
  if (warps) move(warping(*this, shape));
  if (shift > 0 || flip) move(shifting_and_flipping(*this, shape));
  if (brightness > 0) x = x * by_example(drawn(shape[0], 1 - brightness, 1 + brightness), x);
  if (contrast > 0) {
    const Tensor mean = x.mean(axes_from(1, x), true);
    x = x - mean;
    x *= by_example(drawn(shape[0], 1 - contrast, 1 + contrast), x);
    x += mean;
  }
  if (erase > 0) x = erased(x, erase);
  return mixup > 0 ? mixed(x, targets, mixup, classes) : Example::of(x, targets);
}

}  // namespace tarn::data
