// Examples in arrays, which stay as their files store them.
#include <tarn/autograd/math.hpp>

#include <cmath>

#include "readers.hpp"

namespace tarn::data {
namespace {

// How to make an example of a row.
struct Arrangement {
  Shape shape;
  bool channels_last = false;
};

// An example that is cut into tiles has their channels and their rank, and any size.
Shape shape_to_tile(const Shape& row, const Shape& tile, Channels channels) {
  if (row.size() < tile.size()) return row.with(0, 1);
  const bool are_last = channels == Channels::last || (channels == Channels::automatic && row[0] != tile[0]);
  return row.without(are_last ? row.size() - 1 : 0).with(0, tile[0]);
}

Arrangement arrange(const std::string& source, const Shape& row, const Shape& wanted, Channels channels) {
  if (row.size() == 1) {
    check(wanted.empty() || row[0] == wanted.numel(), source, ": an example has ", row[0], " values, but shape ",
          wanted, " needs ", wanted.numel());
    return {wanted.empty() ? row : wanted};
  }
  const Shape moved = row.without(row.size() - 1).with(0, row[-1]);
  if (channels == Channels::automatic && !wanted.empty()) {
    if (row == wanted) channels = Channels::first;
    if (moved == wanted && row != wanted) channels = Channels::last;
    if (row.with(0, 1) == wanted) channels = Channels::none;
  }
  if (channels == Channels::automatic) {
    const bool first = row[0] <= 4;
    const bool last = row[-1] <= 4;
    check(first != last || (!first && row.size() == 2), source, ": examples of shape ", row,
          " could have their channels first, last or nowhere; say which, with `channels` first, last or none");
    channels = first ? Channels::first : last ? Channels::last : Channels::none;
  }
  if (channels == Channels::last) return {moved, true};
  return {channels == Channels::first ? row : row.with(0, 1)};
}

class StoredRows : public Dataset {
 public:
  StoredRows(formats::StoredArray array, const Arrangement& arrangement)
      : array_(std::move(array)), arrangement_(arrangement) {}

  Index size() const override { return array_.shape[0]; }
  Example get(Index i) const override {
    check(i >= 0 && i < size(), array_.source, ": there is no example ", i, " among ", size());
    Tensor x = array_.rows(i, 1);
    if (x.dtype() != uint8) x = x.to(float32);
    if (!arrangement_.channels_last) return {x.reshape(arrangement_.shape), {}};
    return {x.reshape({-1, arrangement_.shape[0]}).transpose(0, 1).contiguous().reshape(arrangement_.shape), {}};
  }

 private:
  formats::StoredArray array_;
  Arrangement arrangement_;
};

void check_finite_rows(const formats::StoredArray& array) {
  in_pieces(array, [&](Index first, const Tensor& rows) {
    const Tensor sound = isfinite(rows.to(float32));
    if (sound.all().item<bool>()) return;
    fail(array.source, ": example ", first + (~sound).argmax().item<Index>() / rows.shape().without(0).numel(),
         " holds NaN, or a value too large for float32");
  });
}

}  // namespace

std::shared_ptr<const Dataset> examples_in(formats::StoredArray array, OpenOptions& options) {
  const std::string source = array.source;
  const Shape given = array.shape;
  check(array.characters == 0, source, ": the inputs are strings, but must be numbers");
  const bool is_tiled = options.conventions.tiled && !options.shape.empty();
  // For prediction, an array may be one example.
  const bool is_alone = !options.labelled && !given.empty() && given.numel() == options.shape.numel() && given[0] != 1;
  if (!options.shape.empty() && given.size() < max_rank &&
      (is_tiled ? given.size() < options.shape.size() || (given.size() == options.shape.size() && options.shape[0] > 1)
                : is_alone || given == options.shape))
    array.shape = given.with(0, 1);
  check(array.shape.size() >= 2 && array.shape.size() <= 5 && array.shape.numel() > 0, source,
        ": needs an array of examples with 2 to 5 axes, got shape ", given);
  const Shape row = array.shape.without(0);
  const Shape wanted = is_tiled ? shape_to_tile(row, options.shape, options.channels) : options.shape;
  const Arrangement arrangement = arrange(source, row, wanted, options.channels);
  check(wanted.empty() || (arrangement.shape == wanted && wanted.size() == options.shape.size()), source,
        ": examples have shape ", arrangement.shape, ", but must have ", options.shape);
  if (!is_tiled) options.shape = arrangement.shape;
  if (array.type.kind == core::StoredType::floating) check_finite_rows(array);
  return std::make_shared<StoredRows>(std::move(array), arrangement);
}

void in_pieces(const formats::StoredArray& array, const std::function<void(Index, const Tensor&)>& visit) {
  const Index step = (Index{1} << 16) / (array.shape.without(0).numel() * std::max<Index>(array.characters, 1)) + 1;
  for (Index first = 0; first < array.shape[0]; first += step)
    visit(first, array.rows(first, std::min(step, array.shape[0] - first)));
}

}  // namespace tarn::data
