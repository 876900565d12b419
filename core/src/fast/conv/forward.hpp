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

  /// Whether weights that serve only one run are better packed a panel at a time, by the thread that then uses it.
  bool packs_in_passing() const {
    return method_->shape.has_many_weights() && method_->shape.can_share() && method_->blocks.count <= 2;
  }

  Index tasks() const { return method_->blocks.count * shares_; }
  Index task_cost() const { return method_->block_cost() / shares_; }
  /// Returns the block that it wrote, or wrote some channels of.
  ConvBlock run_task(const ConvJob<T>& job, Index task) const {
    const ConvBlocks& blocks = method_->blocks;
    const ConvBlock block = blocks[task % blocks.count];
    method_->forward(job, block, share_of(method_->shape.outs, method_->panel_width, task / blocks.count, shares_));
    return block;
  }

  /// All tasks. A sequel needs an output without gaps.
  void run(const ConvJob<T>& job, const Sequel* sequel = nullptr) const {
    const ConvShape& shape = method_->shape;
    const Index channels = shape.out_channels;
    const bool task_is_range = shares_ == 1 && method_->blocks.windows.numel() == shape.output_pixels();
    const Sequel* in_task = task_is_range ? sequel : nullptr;
    const Index sequel_cost = in_task != nullptr ? in_task->cost * shape.output_pixels() * channels / tasks() : 0;
    parallel_for(tasks(), task_cost() + sequel_cost, [&](Index begin, Index end) {
      for (Index task = begin; task < end; ++task) {
        const ConvBlock block = run_task(job, task);
        const Index start = offset_of(block.first, shape.output_pitch);
        if (in_task != nullptr) in_task->run(start, start + block.size.numel() * channels);
      }
    });
    if (sequel == in_task) return;
    parallel_for(shape.output_pixels(), sequel->cost * channels,
                 [&](Index begin, Index end) { sequel->run(begin * channels, end * channels); });
  }

  const ConvMethod<T>& method() const { return *method_; }
  Index table_bytes() const { return method_->table_bytes(); }

 private:
  // On a small image the weights outweigh the pixels, so each thread should read only some of them.
  static Index count_shares(const ConvShape& shape, int threads) {
    const Index pixels = shape.output_pixels();
    const bool outweigh = shape.outs > pixels && shape.taps() * shape.outs > 2 * pixels;
    if (!shape.can_share() || !(outweigh || shape.has_many_weights())) return 1;
    const auto whole = choose_method<T>(shape, 1);
    return whole->blocks.count < threads ? std::min<Index>(threads, whole->panels()) : 1;
  }

  Index shares_;  // Into which the output channels are cut.
  std::unique_ptr<const ConvMethod<T>> method_;
};

}  // namespace tarn::core::fast
