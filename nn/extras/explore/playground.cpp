#include <tarn/autograd/create.hpp>
#include <tarn/autograd/pooling.hpp>

#include "explore.hpp"

namespace tarn::explore {
namespace {

using nlohmann::json;

// The page's controls have the same bounds.
constexpr Index longest = 12, largest_kernel = 5, largest_stride = 4, most_padding = 2, most_dilation = 2, draws = 10;

// Each window as its first tap in the input, and its number of taps there.
json windows_of(const core::WindowRule& rule, Index length) {
  const core::Axis axis = rule.on({1, length, length}).axes[2];
  json windows;
  for (Index o = 0; o < axis.output; ++o) windows.push_back({axis.window(o).first, axis.window(o).count});
  return windows;
}

// Among rising values, the maximum is where the window ends.
json fractional_windows(Index length, Index kernel, Index outputs, double u) {
  const Tensor rising = arange(length, float32).expand({1, 1, length, length});
  const Tensor ends =
      fractional_max_pool2d(rising, kernel, {.output_size = outputs, .random_samples = full({1, 1, 2}, u, float32)});
  json windows;
  for (const Index end : ends[0][0][0].to_vector<Index>()) windows.push_back({end - kernel + 1, kernel});
  return windows;
}

}  // namespace

json playground_windows() {
  json all;
  const auto add = [&](const char* kind, const Shape& settings, const std::function<json()>& windows) {
    json& entry = all[text(kind, ' ', joined(settings, " "))];
    try {
      entry = windows();
    } catch (const Error& error) {
      entry = error.what();
    }
  };
  const auto add_sliding = [&](Index length, Index kernel, Index stride, Index padding, Index dilation) {
    for (const Index ceil_mode : {0, 1}) {
      add("sliding", {length, kernel, stride, padding, dilation, ceil_mode}, [&] {
        return windows_of(core::WindowRule::sliding("max_pool2d", 2, kernel, stride, padding, dilation, ceil_mode == 1),
                          length);
      });
    }
  };
  for (Index length = 1; length <= longest; ++length) {
    for (Index kernel = 1; kernel <= largest_kernel; ++kernel) {
      for (Index stride = 1; stride <= largest_stride; ++stride) {
        for (Index padding = 0; padding <= most_padding; ++padding) {
          for (Index dilation = 1; dilation <= most_dilation; ++dilation)
            add_sliding(length, kernel, stride, padding, dilation);
        }
      }
    }
    for (Index outputs = 1; outputs <= longest; ++outputs) {
      add("adaptive", {length, outputs},
          [&] { return windows_of(core::WindowRule::adaptive("adaptive_max_pool2d", 2, outputs), length); });
      for (Index kernel = 1; kernel <= largest_kernel; ++kernel) {
        for (Index draw = 0; draw < draws; ++draw) {
          add("fractional", {length, kernel, outputs, draw},
              [&] { return fractional_windows(length, kernel, outputs, static_cast<double>(draw) / draws); });
        }
      }
    }
  }
  return all;
}

}  // namespace tarn::explore
