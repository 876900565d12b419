// Images are uint8 tensors of shape (channels, height, width), with 1 channel for grey and 3 for RGB.
// A build without a format's library throws, saying which is missing.
#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/sizes.hpp>

#include <filesystem>

namespace tarn {

/// How a picture gets another size.
struct Resizing {
  /// At 0 it is stretched. Otherwise it keeps its proportions, and this share of its shorter side is cut from its
  /// middle.
  double crop = 0;
  bool bicubic = false;     ///< Use a cubic filter, and not a linear one.
  bool round_down = false;  ///< Where the crop starts between two pixels, take the first, and not the even one.
  /// Take only the area of the size, and keep the picture's own proportions to within 6%, up to 4 to 1.
  bool keep_aspect = false;

  /// Whether all members are equal.
  bool operator==(const Resizing&) const = default;
};

/// For `load_image`.
struct ImageOptions {
  Index channels = 0;  ///< Grey and RGB convert to each other. 0 keeps the file's, one for each band of a TIFF.
  Size size{};         ///< If set, resizes to (height, width) with antialiasing.
  bool draft = false;  ///< Decode a large JPEG at a reduced scale, still 4 times `size` or more, which is much quicker.
  bool keep_depth = false;  ///< Give an image of more than 8 bits as float32, on the same scale of 0 to 255.
  Resizing resizing{};
};

/// Reads a PNG, JPEG, BMP, GIF, PGM, PPM, TIFF or WebP, upright as its EXIF data says. Transparent pixels are laid over
/// white, or over black for a white drawing. A TIFF's floats keep their values. Of an animation or a stack of pages, it
/// reads the first.
Tensor load_image(const std::filesystem::path& path, const ImageOptions& options = {});

/// Writes an image. If that fails, a file that was there stays whole.
void save_png(const std::filesystem::path& path, const Tensor& image);

/// For `image_grid`.
struct GridOptions {
  Index columns = 8;
  Index scale = 4;            ///< Pixels along the side of one value.
  bool shared_range = false;  ///< One range from black to white for all maps, not one for each.
};

/// Feature maps (..., H, W) side by side as a grey image, each from black at its least value to white at its greatest.
Tensor image_grid(const Tensor& maps, const GridOptions& options = {});

}  // namespace tarn
