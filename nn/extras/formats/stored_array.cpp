#include "formats.hpp"

namespace tarn::formats {
namespace {

Shape with_characters(Shape shape, Index characters) {
  if (characters > 0) shape.push_back(characters);
  return shape;
}

}  // namespace

void StoredArray::check_size() const {
  core::check_byte_count(source, bytes().substr(offset), with_characters(shape, characters), type);
}

Tensor StoredArray::read() const {
  check(characters == 0, source, ": string arrays can serve only as a data set's labels; save numbers");
  return shape.empty() ? Tensor(core::decode(source, bytes().substr(offset), shape, type)) : rows(0, shape[0]);
}

Tensor StoredArray::rows(Index first, Index count) const {
  const Shape part = shape.without(0).with(0, count);
  const auto element = static_cast<std::size_t>(type.size * std::max<Index>(characters, 1));
  const auto bytes_in = [&](Index elements) { return element * static_cast<std::size_t>(elements); };
  const Index row = shape.without(0).numel(source);
  const std::string_view data = bytes().substr(offset);
  const auto decoded = [&](std::string_view stored, const Shape& sizes) {
    return core::decode(source, stored, with_characters(sizes, characters), type);
  };
  if (!fortran_order) return Tensor(decoded(data.substr(bytes_in(first * row), bytes_in(count * row)), part));

  // The first axis runs fastest, so the rows have a short run in each place.
  std::string runs;
  for (Index place = 0; count > 0 && place < row; ++place)
    runs += data.substr(bytes_in(place * shape[0] + first), bytes_in(count));
  Shape reversed = part;
  std::reverse(reversed.begin(), reversed.end());
  Shape axes;
  for (int axis = part.size(); axis > 0;) axes.push_back(--axis);
  if (characters > 0) axes.push_back(part.size());
  return Tensor(decoded(runs, reversed).permute(axes).contiguous());
}

}  // namespace tarn::formats
