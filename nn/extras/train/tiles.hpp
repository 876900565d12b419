// A model takes one shape, but pictures and sounds have any size. It learns from random tiles of them, and predicts
// with tiles that cover them.
#pragma once

#include <tarn/data/open.hpp>

namespace tarn::training {

/// Tiles at random places in some examples. A mask is cut with its input.
class RandomTiles : public data::Dataset {
 public:
  /// `shape` is (C, spatial...). A mask gives a tile for each four that would cover it, and any other example one.
  RandomTiles(std::shared_ptr<const data::Dataset> whole, const Shape& shape, bool has_masks, bool are_sounds);

  Index size() const override { return std::ssize(positions_); }
  data::Example get(Index i) const override;

 private:
  std::shared_ptr<const data::Dataset> whole_;
  std::vector<Index> positions_;
  Shape size_;
  bool has_masks_, are_sounds_;
};

/// Evenly spaced tiles that cover an input (C, spatial...).
class Tiling {
 public:
  /// `shape` is a tile's. Neighbours have at least the share `overlap` of its side in common.
  Tiling(Tensor input, const Shape& shape, double overlap, bool is_sound);

  Index count() const;
  /// Where tile `i` begins along each spatial axis.
  Shape start(Index i) const;
  /// A batch of the tiles from `first` on, and before `end`.
  Tensor cut(Index first, Index end) const;
  /// Copies the output for tile `i` into that for the whole. Each place comes from the tile in which it lies furthest
  /// from the edge, where the model sees most around it.
  void paste(Tensor output, Index i, Tensor whole) const;

 private:
  Shape numbers(Index i) const;
  Index start(int axis, Index number) const;

  Tensor input_;
  Shape size_, counts_;
  bool is_sound_;
};

}  // namespace tarn::training
