#pragma once

#include <tarn/core/prepared.hpp>

#include "fast/conv/choose.hpp"
#include "fast/plan_cache.hpp"

namespace tarn::core::fast {

/// A forward pass: its method, and how the threads share it.
template <class T>
class ForwardPlan {
 public:
  static std::shared_ptr<const ForwardPlan> cached(const ConvShape& shape, int threads = num_threads()) {
    return cached_plan<ForwardPlan>([&] { return std::make_shared<ForwardPlan>(shape, threads); }, shape.axes,
                                    shape.groups, shape.ins, shape.outs, shape.depthwise, shape.output_pitch, threads);
  }

  ForwardPlan(const ConvShape& shape, int threads)
      : shares_(count_shares(shape, threads)), method_(choose_method<T>(shape, ceil_div(threads, shares_))) {}

  /// `on_written` needs an output without gaps.
  void run(const ConvJob<T>& job, const RangeCallback* on_written = nullptr) const {
    const ConvShape& shape = method_->shape;
    const ConvBlocks& blocks = method_->blocks;
    const bool task_is_range = shares_ == 1 && blocks.windows.numel() == shape.output_pixels();
    parallel_for(blocks.count * shares_, method_->block_cost() / shares_, [&](Index begin, Index end) {
      for (Index task = begin; task < end; ++task) {
        const ConvBlock block = blocks[task % blocks.count];
        method_->forward(job, block, channels_of(task / blocks.count));
        if (on_written == nullptr || !task_is_range) continue;
        const Index start = offset_of(block.first, shape.output_pitch);
        (*on_written)(start, start + block.size.numel() * shape.out_channels);
      }
    });
    if (on_written == nullptr || task_is_range) return;
    parallel_for(shape.output_pixels(), 4 * shape.out_channels,
                 [&](Index begin, Index end) { (*on_written)(begin * shape.out_channels, end * shape.out_channels); });
  }

  const ConvMethod<T>& method() const { return *method_; }
  Index table_bytes() const { return method_->table_bytes(); }

 private:
  // On a small image the weights outweigh the pixels, so each thread should read only some of them.
  static Index count_shares(const ConvShape& shape, int threads) {
    const Index pixels = shape.output_pixels();
    if (shape.groups > 1 || shape.depthwise || shape.outs <= pixels || shape.taps() * shape.outs <= 2 * pixels)
      return 1;
    const auto whole = choose_method<T>(shape, 1);
    return whole->blocks.count < threads ? std::min<Index>(threads, ceil_div(shape.outs, whole->panel_width)) : 1;
  }

  // The output channels of a share, which are whole panels.
  Window channels_of(Index share) const {
    const Index outs = method_->shape.outs;
    const Index width = method_->panel_width;
    const auto first_of = [&](Index i) { return std::min(ceil_div(outs, width) * i / shares_ * width, outs); };
    return {first_of(share), first_of(share + 1) - first_of(share)};
  }

  Index shares_;  // Into which the output channels are cut.
  std::unique_ptr<const ConvMethod<T>> method_;
};

}  // namespace tarn::core::fast
