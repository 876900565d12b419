#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/resize.hpp>

#include "../formats/images/image.hpp"
#include "../readers/visuals.hpp"
#include "report.hpp"
#include "wording.hpp"

namespace tarn::training {
namespace {

#ifdef TARN_HAS_PNG
constexpr bool has_png = true;
#else
constexpr bool has_png = false;
#endif

// From 0 at the least value to 1 at the greatest.
Tensor stretched(const Tensor& values) {
  const Tensor above_least = values.to(float64) - values.min().to(float64);
  return above_least / clamp_min(above_least.max(), 1e-300);
}

std::string image_tag(const Tensor& shares, Index longest = 128) {
  Array pixels = round(shares * 255).to(uint8).array();
  const Index shrink = core::ceil_div(std::max(shares.size(1), shares.size(2)), longest);
  if (shrink > 1)
    pixels =
        formats::resize_image(pixels, core::ceil_div(shares.size(1), shrink), core::ceil_div(shares.size(2), shrink));
  return "<img alt='' src='data:image/png;base64," + base64(formats::encode_png(pixels)) + "'>";
}

std::string image_pair(const Tensor& input, const Tensor& evidence) {
  const Tensor shown = input.size(0) == 3 ? input : input.slice(0, 0, 1);
  const Tensor image = input.dtype() == uint8 ? shown.to(float64) / 255 : stretched(shown);
  if (!evidence.defined()) return image_tag(image);
  const Tensor orange = tensor({1.0, 0.4, 0.0}).reshape({3, 1, 1});
  const Tensor cover = 0.9 * evidence;
  return image_tag(image) + image_tag(image.mean(0, true) * 0.6 * (1 - cover) + orange * cover);
}

std::string line_plot(const Tensor& values, const Tensor& evidence) {
  const Index step = values.numel() / 256 + 1;
  const auto heights = stretched(values).slice(0, 0, values.numel(), step).to_vector<double>();
  const double width = 200 / static_cast<double>(heights.size());
  std::string svg = "<svg viewBox='0 0 200 100'>";
  std::string points;
  for (Index i = 0; i < std::ssize(heights); ++i) {
    const double x = width * static_cast<double>(i);
    points += text(fixed(x + width / 2, 1), ',', fixed(96 - 92 * heights.data()[i], 1), ' ');
    const double support = evidence.defined() ? evidence.slice(0, i * step, (i + 1) * step).max().item<double>() : 0;
    if (support > 0.05)
      svg += text("<rect x=", fixed(x, 2), " width=", fixed(width, 2), " height=100 opacity=", fixed(0.7 * support, 2),
                  " />");
  }
  return svg + "<polyline stroke=#1f6fb4 points='" + points + "'/></svg>";
}

}  // namespace

// The last map of features that still has some detail, times the class's gradient there, summed over the channels
// (HiResCAM; Draelos and Carin, arXiv 2011.08891). A model that has no such map leaves the input itself.
Tensor evidence_map(const Setup& setup, const Tensor& input, Index guess) try {
  const Tensor x = setup.about.normalization.for_model(input.unsqueeze(0)).detach();
  if (!is_floating(x.dtype()) || input.dim() == 0) return {};
  Tensor features = x.requires_grad_();
  const auto watch = [&](const Tensor&, const Tensor& y) {
    const bool is_map = y.dim() == x.dim() && y.dim() > 2 && y.size(0) == 1 && y.requires_grad();
    const auto is_no_larger = [&](int axis) { return y.size(axis) <= x.size(axis); };
    if (is_map && y.shape().sub(2, y.dim()).numel() >= 36 && is_no_larger(2) && is_no_larger(-1)) features = y;
  };
  std::vector<HookHandle> hooks;
  for (const auto& [key, module] : setup.model.module().named_modules()) {
    if (const auto* layer = dynamic_cast<const nn::Layer*>(module))
      hooks.push_back(layer->register_forward_hook(watch));
  }
  const RandomScope own({.seed = 0});
  const Tensor logits = setup.task->logits(setup.model(x.clone())[0]).select(0, 0);
  if (!logits.requires_grad()) return {};
  const Tensor slope = grad(logits[guess] - logits.mean(), {features}, {.materialize_grads = true})[0];
  Tensor support = slope * features.detach();
  if (input.dim() > 1) {
    const Shape size = input.shape().without(0);
    support = interpolate(support.sum(1, true), {.size = size, .mode = Interpolation::linear})[0];
  }
  support = relu(support[0]).to(float64);
  return isfinite(support).all().item<bool>() ? support / clamp_min(support.max(), 1e-300) : Tensor();
} catch (const Error&) {
  return {};  // A model that has no gradient in eval mode still gets its report.
}

std::string overlay(const Report& report, const Tensor& input, const Tensor& mask) {
  const Index sample_rate = report.setup.about.conventions.sample_rate;
  return has_png ? image_tag(data::picture_of(input, data::ValueRange::of(input), sample_rate, mask), 256) : "";
}

std::string picture(Tensor input, Tensor evidence) {
  if (input.dim() == 4) {
    const Index depth = evidence.defined() ? evidence.sum({1, 2}).argmax().item<Index>() : input.size(1) / 2;
    input = input.select(1, depth);
    if (evidence.defined()) evidence = evidence[depth];
  }
  if (has_png && input.dim() == 3) return image_pair(input, evidence);
  return line_plot(input.dim() > 1 ? input[0].flatten() : input.flatten(),
                   evidence.defined() ? evidence.flatten() : evidence);
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string out;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    unsigned group = 0;
    for (std::size_t i = at; i < at + 3; ++i)
      group = group << 8U | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0U);
    for (unsigned i = 0; i < 4; ++i) out += at + i <= bytes.size() ? digits[group >> (18 - 6 * i) & 63U] : '=';
  }
  return out;
}

}  // namespace tarn::training
