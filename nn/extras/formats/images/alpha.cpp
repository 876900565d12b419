// Laying a picture that has transparent pixels over a background.
#include <span>

#include "codecs.hpp"

namespace tarn::formats {
namespace {

template <class T>
class Pixels {
 public:
  explicit Pixels(const Decoded& image)
      : image_(image),
        samples_(image.pixels.data<T>(), static_cast<std::size_t>(image.pixels.numel())),
        colours_(static_cast<std::size_t>(image.pixels.size(2) - 1)),
        white_(image.has_own_scale ? 1 : 255) {
    // Floats are opaque at 1, unless they go further, as those that were converted from bytes do.
    for (std::size_t at = colours_; image.has_own_scale && at < samples_.size(); at += colours_ + 1)
      white_ = std::max<double>(white_, samples_[at]);
  }

  // White keeps a black drawing, but would blank a white one.
  Array over_background() const {
    const double background = is_white_drawing() ? 0 : white_;
    const Shape& shape = image_.pixels.shape();
    Array opaque = Array::empty({shape[0], shape[1], shape[2] - 1}, image_.pixels.dtype());
    T* out = opaque.writable<T>();
    for (std::size_t at = 0; at < samples_.size(); at += colours_ + 1) {
      const double alpha = alpha_at(at);
      const double weight = image_.is_premultiplied ? 1 : alpha;
      for (const T colour : samples_.subspan(at, colours_))
        *out++ = to_sample<T>(weight * colour + (1 - alpha) * background);
    }
    return opaque;
  }

 private:
  double alpha_at(std::size_t at) const { return std::max(samples_[at + colours_] / white_, 0.0); }

  // Its white and its transparent area are each larger than that of all other colours.
  bool is_white_drawing() const {
    constexpr double nearly = 0.94;
    double white_area = 0;
    double other_area = 0;
    double transparent_area = 0;
    for (std::size_t at = 0; at < samples_.size(); at += colours_ + 1) {
      const double alpha = alpha_at(at);
      const std::span<const T> colours = samples_.subspan(at, colours_);
      const double darkest = *std::min_element(colours.begin(), colours.end());
      const bool is_white = darkest >= nearly * white_ * (image_.is_premultiplied ? alpha : 1);
      (is_white ? white_area : other_area) += alpha;
      transparent_area += 1 - alpha;
    }
    return other_area < std::min(white_area, transparent_area);
  }

  const Decoded& image_;
  std::span<const T> samples_;
  std::size_t colours_;
  double white_;
};

}  // namespace

Array opaque_pixels(const Decoded& image) {
  if (!image.has_alpha) return image.pixels;
  return image.pixels.dtype() == uint8 ? Pixels<std::uint8_t>(image).over_background()
                                       : Pixels<float>(image).over_background();
}

}  // namespace tarn::formats
