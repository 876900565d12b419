#include "receptive_field.hpp"

#include "check.hpp"

TARN_EXERCISE(receptive_field) {
  // The pixels that get a gradient from the first output.
  const auto seen_by = [](const std::vector<Layer>& layers) {
    const Tensor x = tarn::ones({1, 1, 500}).requires_grad_();
    Tensor y = x;
    for (const Layer& layer : layers)
      y = tarn::conv1d(y, tarn::ones({1, 1, layer.kernel}), {}, {.stride = layer.stride, .dilation = layer.dilation});
    return tarn::grad(y[0][0][0], {x})[0].flatten() > 0;
  };
  for (const std::vector<Layer>& layers :
       {std::vector<Layer>{{3}}, {{3}, {3}}, {{2, 2}, {3}}, {{3, 1, 2}}, {{3}, {2, 2}, {3}, {2, 2}, {3, 1, 2}}}) {
    std::string stack;
    for (const Layer& layer : layers)
      stack += tarn::text(" {", layer.kernel, ", ", layer.stride, ", ", layer.dilation, '}');
    expect_close(tarn::tensor(width_of_field(layers)), (seen_by(layers) * tarn::arange(500)).max() + 1,
                 "the width for {kernel, stride, dilation} =" + stack,
                 "A layer widens the field in steps of the distance from before its own stride.");
  }
  const std::vector<Layer> wide = wide_stack();
  const auto is_allowed = [](const Layer& layer) { return layer.kernel == 3 && layer.stride == 1; };
  const auto count = seen_by(wide).sum().item<Index>();
  expect(wide.size() <= 5 && std::ranges::all_of(wide, is_allowed) && count >= 63,
         tarn::text("five such layers see 63 different pixels: yours see ", count),
         "Let the dilation grow, but leave no pixel out.");
}
