#pragma once

#include <tarn/core/finally.hpp>
#include <tarn/nn/borrowed.hpp>
#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// For `MovingAverage`.
struct MovingAverageOptions {
  double decay = 0.999;      ///< The old average's share in the new.
  bool use_buffers = false;  ///< Average floating buffers too. Otherwise each update copies them.
};

/// An exponential moving average of a model's weights, as PyTorch's AveragedModel keeps. It finds them by their keys,
/// and throws if the model has ended.
class MovingAverage {
 public:
  explicit MovingAverage(const Module& model, const MovingAverageOptions& options = {});

  /// Moves the average toward the model's weights. Call it after each optimiser step. The first call copies them, as it
  /// does a weight that is new or has another shape.
  void update();
  /// Exchanges the values of the model's weights and the average. A second call changes them back.
  void swap();
  /// The model has the averaged weights for as long as the result lives.
  [[nodiscard]] auto swapped_in() {
    check_not_swapped("swapped_in");
    swap();
    return core::Finally([aside = aside_] { put_back(*aside); });
  }

  /// A copy of the averaged weights under the model's keys, which the model can load.
  TensorMap state_dict() const;
  /// Goes on from such a state. It throws, changing nothing, unless that has the model's keys and shapes.
  void load_state_dict(const TensorMap& state);

 private:
  // While they are swapped: each weight, and its own values.
  using Aside = std::optional<std::vector<std::pair<Tensor, Tensor>>>;

  static void put_back(Aside& aside);
  bool is_swapped() const { return aside_ != nullptr && aside_->has_value(); }
  void check_not_swapped(std::string_view op) const;

  detail::Borrowed<const Module> model_;
  MovingAverageOptions options_;
  TensorMap average_;             // Empty before the first update.
  std::shared_ptr<Aside> aside_;  // What `swapped_in` gives may outlive this.
};

}  // namespace tarn::nn
