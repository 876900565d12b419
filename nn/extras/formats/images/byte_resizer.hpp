#pragma once

#include <tarn/nn/frame.hpp>

#include "blends.hpp"

namespace tarn::formats {

/// Resizes 8-bit images of one size, from any order of their bytes, to planes. Only its constructor allocates.
class ByteResizer {
 public:
  /// `size` is (H, W), and `wanted` (C, H, W).
  ByteResizer(const Shape& size, const Shape& wanted, const Resizing& how);

  /// Whether it was made with these.
  bool suits(const Shape& size, const Shape& wanted, const Resizing& how) const;
  /// (C, H, W) of what it gives.
  Shape shape() const { return {wanted_[0], down_.count(), across_.count()}; }
  /// With one channel, colours become grey first. With three, grey is repeated.
  void operator()(const Frame& frame, std::uint8_t* planes);

 private:
  // Blends of one length, whose shares are cut into two 16-bit halves, as any processor multiplies those quickly.
  struct Filter {
    explicit Filter(const std::vector<Blend>& blends);
    Index count() const { return std::ssize(firsts); }
    template <class Out>
    void apply(const std::int16_t* line, Out* out, Index out_step) const;

    std::vector<Index> firsts;
    std::vector<std::int16_t> high, low;
    Index taps = 0;
  };

  ByteResizer(const Shape& size, const Shape& wanted, const Resizing& how,
              const std::pair<std::vector<Blend>, std::vector<Blend>>& blends);

  Shape size_, wanted_;
  Resizing how_;
  Filter down_, across_;
  std::vector<std::int16_t> columns_;  // After the first pass: for each channel and new column, its old rows.
};

}  // namespace tarn::formats
