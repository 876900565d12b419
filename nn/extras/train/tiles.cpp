#include "tiles.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/resize.hpp>

#include <cmath>

namespace tarn::training {
namespace {

// Silence lies around a sound, and a picture goes on as its edge is.
PadOptions outside(bool is_sound) { return {is_sound ? PadMode::zeros : PadMode::replicate}; }

// The part of x's last axes that begins at `start`, which may reach outside them.
Tensor tile_of(Tensor x, const Shape& start, const Shape& size, const PadOptions& padding) {
  std::vector<Index> amounts;
  for (int axis = -1; axis >= -size.size(); --axis) {
    const Index first = start[axis], end = first + size[axis], length = x.size(axis);
    x = x.slice(axis, std::max<Index>(first, 0), std::min(end, length));
    amounts.insert(amounts.end(), {std::max<Index>(-first, 0), std::max<Index>(end - length, 0)});
  }
  return std::ranges::count(amounts, 0) == std::ssize(amounts) ? x : pad(x, amounts, padding);
}

}  // namespace

RandomTiles::RandomTiles(std::shared_ptr<const data::Dataset> whole, const Shape& shape, bool has_masks,
                         bool are_sounds)
    : whole_(std::move(whole)), size_(shape.without(0)), has_masks_(has_masks), are_sounds_(are_sounds) {
  for (Index i = 0; i < whole_->size(); ++i) {
    const Index count = has_masks ? core::ceil_div(whole_->get(i).target.numel(), 4 * size_.numel()) : 1;
    positions_.insert(positions_.end(), static_cast<std::size_t>(count), i);
  }
}

data::Example RandomTiles::get(Index i) const {
  const auto [input, target] = whole_->get(positions_.at(static_cast<std::size_t>(i)));
  Shape start;
  for (int axis = 0; axis < size_.size(); ++axis) {
    const Index spare = input.size(axis + 1) - size_[axis];
    // A short sound may come at any time. A small picture stays in the corner, as it does in prediction.
    const Index earliest = are_sounds_ ? std::min<Index>(spare, 0) : 0;
    start.push_back(randint(earliest, std::max<Index>(spare, 0) + 1, {}).item<Index>());
  }
  const PadOptions no_class{.value = data::ignored_pixel};
  return {tile_of(input, start, size_, outside(are_sounds_)),
          has_masks_ ? tile_of(target, start, size_, no_class) : target};
}

Tiling::Tiling(Tensor input, const Shape& shape, double overlap, bool is_sound)
    : input_(std::move(input)), size_(shape.without(0)), is_sound_(is_sound) {
  for (int axis = 0; axis < size_.size(); ++axis) {
    const auto step = static_cast<Index>(std::ceil((1 - overlap) * static_cast<double>(size_[axis])));
    counts_.push_back(1 + core::ceil_div(std::max<Index>(input_.size(axis + 1) - size_[axis], 0), step));
  }
}

Index Tiling::count() const { return counts_.numel(); }

// Tile i is tile number so-and-so along each axis.
Shape Tiling::numbers(Index i) const {
  Shape along = counts_;
  for (int axis = counts_.size() - 1; axis >= 0; i /= counts_[axis--]) along[axis] = i % counts_[axis];
  return along;
}

Index Tiling::start(int axis, Index number) const {
  return number == 0 ? 0 : number * (input_.size(axis + 1) - size_[axis]) / (counts_[axis] - 1);
}

Shape Tiling::start(Index i) const {
  Shape place = numbers(i);
  for (int axis = 0; axis < place.size(); ++axis) place[axis] = start(axis, place[axis]);
  return place;
}

Tensor Tiling::cut(Index first, Index end) const {
  std::vector<Tensor> tiles;
  for (Index i = first; i < std::min(end, count()); ++i)
    tiles.push_back(tile_of(input_, start(i), size_, outside(is_sound_)));
  return stack(tiles);
}

void Tiling::paste(Tensor output, Index i, Tensor whole) const {
  const Shape along = numbers(i);
  for (int axis = 0; axis < size_.size(); ++axis) {
    // Tile n takes over in the middle of what it shares with the one before.
    const auto border = [&](Index n) {
      if (n == 0 || n == counts_[axis]) return n == 0 ? 0 : whole.size(axis + 1);
      return (start(axis, n - 1) + size_[axis] + start(axis, n)) / 2;
    };
    const Index first = border(along[axis]), end = border(along[axis] + 1), offset = start(axis, along[axis]);
    output = output.slice(axis + 1, first - offset, end - offset);
    whole = whole.slice(axis + 1, first, end);
  }
  whole.copy_(output);
}

}  // namespace tarn::training
