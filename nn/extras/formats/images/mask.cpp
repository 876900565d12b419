#include "mask.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include "codecs.hpp"

namespace tarn::formats {
namespace {

// From samples (3, height, width).
Tensor packed_colors(const Tensor& rgb) { return rgb[0] * 65536 + rgb[1] * 256 + rgb[2]; }

// To samples (count, 3).
Tensor unpacked_colors(const std::vector<Index>& colors) {
  std::vector<std::uint8_t> samples;
  for (const Index color : colors) {
    for (const int shift : {16, 8, 0}) samples.push_back(static_cast<std::uint8_t>(color >> shift));
  }
  return from_vector(samples, {std::ssize(colors), 3});
}

Mask mask_in_image(const std::string& source, const std::string& bytes) {
  const bool is_png = format_of(bytes) == "PNG";
  const Decoded decoded = is_png ? decode_png(source, bytes, true) : decode_as(format_of(bytes), source, bytes, 0);
  Tensor samples(upright(decoded.pixels, decoded.orientation));
  // Numbers of 16 bits are as the file has them, but white is 255 at any depth.
  if (samples.dtype() == float32 && !decoded.has_own_scale) samples = where(samples == 255, 255, round(samples * 257));
  if (decoded.has_alpha) samples = samples * (samples[-1] > 0);
  if (!decoded.palette.empty()) {
    const Tensor palette = from_vector(decoded.palette, {std::ssize(decoded.palette)});
    return {source, samples[0], index_select(palette, 0, samples.flatten().to(int64))};
  }
  const bool is_grey = !decoded.is_rgb || ((samples[0] == samples[1]) & (samples[1] == samples[2])).all().item<bool>();
  if (is_grey) return {source, samples[0]};
  check(format_of(bytes) != "JPEG" || (abs(samples[0].to(int64) - samples[2]) < 32).all().item<bool>(), source,
        ": JPEG blends a mask's colours, so they name no classes; save the masks as PNG");
  if (format_of(bytes) == "JPEG") return {source, samples[1]};
  check(samples.dtype() == uint8, source, ": a mask in colour must have 8 bits");
  return {source, {}, packed_colors(samples.to(int64))};
}

}  // namespace

Mask::Mask(std::string_view source, const Tensor& numbers, const Tensor& colors) {
  const Tensor& given = numbers.defined() ? numbers : colors;
  check(given.numel() > 0, source, ": the mask is empty");
  check(!is_floating(given.dtype()) || ((given == round(given)) & (abs(given) < 1e9)).all().item<bool>(), source,
        ": a mask must have whole numbers, which name classes");
  const std::vector<Index> keys = given.to_vector<Index>();
  const std::vector<Index> color_at = colors.defined() ? colors.to_vector<Index>() : std::vector<Index>();
  std::vector<std::uint8_t> found(keys.size());
  std::map<Index, std::size_t> known;
  std::size_t place = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (i == 0 || keys[i] != keys[i - 1]) place = known.try_emplace(keys[i], known.size()).first->second;
    if (place == values.size()) {
      check(place < 256, source, ": the mask has more than 256 different values; were its edges smoothed?");
      const Index number = keys[i] < 0 ? data::ignored_pixel : keys[i];
      values.push_back({numbers.defined() ? number : -1, colors.defined() ? color_at[i] : -1});
      counts.push_back(0);
    }
    ++counts[place];
    found[i] = static_cast<std::uint8_t>(place);
  }
  places = from_vector(found, given.shape());
}

Mask decode_mask(const std::string& source, const std::string& bytes) {
  if (!bytes.starts_with("\x93NUMPY")) return mask_in_image(source, bytes);
  return {source, open_npy(source, [&] { return std::string_view(bytes); }).read().squeeze()};
}

Tensor numbers_of(const Tensor& classes, const std::vector<data::MaskValue>& values) {
  std::vector<Index> numbers(values.size());
  std::ranges::transform(values, numbers.begin(), &data::MaskValue::number);
  const Tensor table = from_vector(numbers, {std::ssize(numbers)}).to(std::ranges::max(numbers) < 256 ? uint8 : int64);
  return index_select(table, 0, classes.flatten().to(int64)).reshape(classes.shape());
}

std::string encode_mask(const Tensor& classes, const std::vector<data::MaskValue>& values) {
  std::vector<Index> colors, palette(256);
  for (const auto& [number, color] : values) {
    colors.push_back(color);
    if (number >= 0 && number < 256) palette.data()[number] = color;
  }
  if (values[0].number < 0) {
    const Tensor pixels = index_select(unpacked_colors(colors), 0, classes.flatten().to(int64));
    return encode_png(pixels.unflatten(0, classes.shape()).permute({2, 0, 1}).array());
  }
  // Levels past 8 bits give way to the classes' own numbers.
  const Tensor numbers = numbers_of(classes, values);
  return encode_png((numbers.dtype() == uint8 ? numbers : classes).to(uint8).unsqueeze(0).array(),
                    values[0].color < 0 ? Tensor() : unpacked_colors(palette));
}

}  // namespace tarn::formats
