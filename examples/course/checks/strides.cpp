#include "strides.hpp"

#include "check.hpp"

TARN_EXERCISE(strides) {
  const Tensor x = tarn::arange(24, tarn::float32).reshape({2, 3, 4});
  const std::map<std::string, Tensor> views{{"a plain tensor", x},
                                            {"a permuted view", x.permute({2, 0, 1})},
                                            {"a slice in steps", x.slice(2, 1, 4, 2)},
                                            {"an expanded view", x.slice(1, 0, 1).expand({2, 5, 4})}};
  for (const auto& [name, view] : views) {
    const tarn::Shape position{1, 1, 1};
    expect(element(view.array().data<float>(), view.strides(), position) == view.at<float>(position),
           tarn::text("element ", position, " of ", name, " with strides ", view.strides()));
  }
}
