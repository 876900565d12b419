#include "strides.hpp"

#include "check.hpp"

TARN_EXERCISE(strides) {
  const Tensor x = tarn::arange(24, tarn::float32).reshape({2, 3, 4});
  const std::map<std::string, Tensor> views{{"a plain tensor", x},
                                            {"a permuted view", x.permute({2, 0, 1})},
                                            {"a slice in steps", x.slice(2, 1, 4, 2)},
                                            {"an expanded view", x.slice(1, 0, 1).expand({2, 5, 4})}};
  for (const auto& [name, view] : views) {
    std::vector<float> found;
    for (Index i = 0; i < view.numel(); ++i) {
      const tarn::Shape position{i / view.size(2) / view.size(1), i / view.size(2) % view.size(1), i % view.size(2)};
      found.push_back(element(view.array().data<float>(), view.strides(), position));
    }
    expect_close(tarn::from_vector(found, {view.numel()}), view.flatten(),
                 tarn::text("each element of ", name, " with strides ", view.strides()));
  }
}
