// Depthwise convolution. A lane is a channel. Neighbouring windows of a row overlap, so each input is loaded once for a
// segment of outputs, and not once for each tap. Inputs in the padding are masked, so nothing is copied.
// The processor does not foresee a walk across pixels, so each step prefetches as much of the next line as it uses.
#pragma once

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Count neighbouring outputs of a line, with windows of Taps inputs that are Stride apart.
template <class T, int Taps, int Stride, int Count>
struct RowSegment {
  static constexpr int span = (Count - 1) * Stride + Taps;

  RowSegment(const DepthwiseBox<T>& box, Index column) : outputs(std::min<Index>(Count, box.columns.count - column)) {
    const Index first = (box.columns.first + column) * Stride - box.width.before;
    const Index last = std::clamp<Index>(first + (outputs - 1) * Stride + Taps - 1, 0, box.width.input - 1);
    for (Index i = 0; i < span; ++i) {
      const Index nearest = std::clamp<Index>(first + i, 0, last);
      offsets[i] = nearest * box.channels;
      masks[i] = nearest == first + i && i < (outputs - 1) * Stride + Taps ? ~Vec<T>(0) : Vec<T>(0);
    }
  }

  // Calls body(output, tap, input) for all that meet in a row of the image. A branch would cost the sums their
  // registers.
  template <class Body>
  void visit(const T* image, Index row, Body body) const {
    repeat<span>([&](auto i) {
      const Vec<T> input = load(image + (row + offsets[i])) & masks[i];
      repeat<Taps>([&](auto tap) {
        constexpr int start = i - tap;
        if constexpr (start >= 0 && start % Stride == 0 && start / Stride < Count) body(start / Stride, tap, input);
      });
    });
  }

  Index outputs, offsets[span];
  Vec<T> masks[span];
};

// The rows of the kernel that lie in the image for one line of outputs, and where the first of those is.
struct KernelRows {
  template <class T>
  KernelRows(const DepthwiseBox<T>& box, Index line) : end(box.height.kernel) {
    const core::Axis& axis = box.height;
    const Index top = (box.lines.first + line) * axis.stride - axis.before;
    while (begin < end && top + begin * axis.dilation < 0) ++begin;
    while (begin < end && top + (end - 1) * axis.dilation >= axis.input) --end;
    const Index pitch = box.width.input * box.channels;
    start = box.origin + (begin < end ? (top + begin * axis.dilation) * pitch : 0);
    step = std::min(axis.dilation, axis.input) * pitch;
  }

  // Where the rows that follow them start.
  Index after(Index r) const { return start + (end - begin + r) * step; }

  Index begin = 0, end, start, step;
};

// Calls body.operator()<Taps, Stride, Count>(), with a length of segment that wastes few steps at the end of a line.
template <class Body>
void with_segment(const core::Axis& row, Body body) {
  const bool is_short = core::ceil_div(row.output, 6) <= core::ceil_div(row.output, 8);
  with_constant<7>(row.kernel, [&]<int Taps>() {
    with_constant<2>(row.stride, [&]<int Stride>() {
      if constexpr (DepthwiseBox<float>::has_kernel({.kernel = Taps, .stride = Stride}))
        is_short ? body.template operator()<Taps, Stride, 6>() : body.template operator()<Taps, Stride, 8>();
    });
  });
}

// Stores the first `outputs` of a segment after their epilogue, from `start` on.
template <class T, int Count>
void store_segment(Vec<T> (&sums)[Count], Index outputs, Index lanes_used, const VectorEpilogue<T>& epilogue,
                   const T* addend, T* y, Index start, Index pitch) {
  if (addend == nullptr && lanes_used >= lanes<T>) [[likely]] {
    repeat<Count>([&](auto o) {
      if (o < outputs) store(y + start + o * pitch, epilogue(sums[o]));
    });
    return;
  }
  // The rarer endings are a loop, which does not swell each kernel.
  Vec<T> stored[Count];
  repeat<Count>([&](auto o) { stored[o] = sums[o]; });
  for (Index o = 0, at = start; o < outputs; ++o, at += pitch)
    store(y + at, addend != nullptr ? epilogue(stored[o], load(addend + at, lanes_used)) : epilogue(stored[o]),
          lanes_used);
}

template <class T, int Taps, int Stride, int Count>
TARN_KERNEL void convolve_depthwise(const DepthwiseBox<T>& given, const T* weights, const RawEpilogue<T>& raw,
                                    const T* addend, T* y) {
  const DepthwiseBox<T> box = given;  // A copy that stores cannot alias.
  for (Index column = 0; column < box.columns.count; column += Count) {
    const RowSegment<T, Taps, Stride, Count> segment(box, column);
    for (Index line = 0; line < box.lines.count; ++line) {
      const KernelRows rows(box, line);
      const Index first = line * box.line_pitch + column * box.column_pitch;
      for (Index c = 0; c < box.channels; c += lanes<T>) {
        repeat<Stride>([&](int r) {
          prefetch<Count * Stride>(box.ahead,
                                   box.ahead_shift + rows.after(r) + segment.offsets[0] + c * Count * Stride);
        });
        prefetch<Count>(y, first + box.line_pitch + c * Count);
        Vec<T> sums[Count];
        repeat<Count>([&](auto o) { sums[o] = Vec<T>(0); });
        const T* taps = weights + (c * box.height.kernel + rows.begin * lanes<T>)*Taps;
        for (Index r = rows.begin, row = rows.start; r < rows.end; ++r, row += rows.step, taps += Taps * lanes<T>) {
          segment.visit(box.image, row + c, [&](int o, int tap, Vec<T> input) {
            sums[o] = mul_add(input, load(taps + tap * lanes<T>), sums[o]);
          });
        }
        store_segment<T>(sums, segment.outputs, box.channels - c, {raw, c}, addend, y, first + c, box.column_pitch);
      }
    }
  }
}

// The totals are packed as the weights are: by vector of channels, and then by tap.
template <class T, int Taps, int Stride, int Count>
TARN_KERNEL void sum_depthwise_grads(const DepthwiseBox<T>& given, const T* grad, T* totals) {
  constexpr int copies = Taps < 4 ? 2 : 1;  // So that enough sums are under way at once.
  const DepthwiseBox<T> box = given;
  for (Index column = 0; column < box.columns.count; column += Count) {
    const RowSegment<T, Taps, Stride, Count> segment(box, column);
    for (Index line = 0; line < box.lines.count; ++line) {
      const KernelRows rows(box, line);
      const Index first = line * box.line_pitch + column * box.column_pitch;
      for (Index c = 0; c < box.channels; c += lanes<T>) {
        repeat<Stride>([&](int r) {
          prefetch<Count * Stride>(box.ahead,
                                   box.ahead_shift + rows.after(r) + segment.offsets[0] + c * Count * Stride);
        });
        prefetch<Count>(grad, first + box.line_pitch + c * Count);
        Vec<T> grads[Count];
        repeat<Count>([&](auto o) {
          grads[o] = o < segment.outputs ? load(grad + first + c + o * box.column_pitch) : Vec<T>(0);
        });
        T* total = totals + (c * box.height.kernel + rows.begin * lanes<T>)*Taps;
        for (Index r = rows.begin, row = rows.start; r < rows.end; ++r, row += rows.step, total += Taps * lanes<T>) {
          Vec<T> sums[copies * Taps];
          repeat<copies * Taps>([&](auto i) { sums[i] = i < Taps ? load(total + i * lanes<T>) : Vec<T>(0); });
          segment.visit(box.image, row + c, [&](int o, int tap, Vec<T> input) {
            Vec<T>& sum = sums[o % copies * Taps + tap];
            sum = mul_add(input, grads[o], sum);
          });
          repeat<Taps>([&](auto tap) {
            store(total + tap * lanes<T>, copies == 1 ? sums[tap] : sums[tap] + sums[(copies - 1) * Taps + tap]);
          });
        }
      }
    }
  }
}

template <class T>
void depthwise(const DepthwiseBox<T>& box, const T* weights, const RawEpilogue<T>& epilogue, const T* addend, T* y) {
  with_segment(
      box.width, [&]<int... Sizes>() { convolve_depthwise<T, Sizes...>(box, weights, epilogue, addend, y); });
}

template <class T>
void depthwise_weight_grad(const DepthwiseBox<T>& box, const T* grad, T* sums) {
  with_segment(
      box.width, [&]<int... Sizes>() { sum_depthwise_grads<T, Sizes...>(box, grad, sums); });
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
