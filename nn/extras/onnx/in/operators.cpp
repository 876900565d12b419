#include "operators.hpp"

#include <cstring>

namespace tarn::onnx {

Ints Args::ints(std::size_t i, const Ints& otherwise) const {
  if (!(*this)[i].defined()) return otherwise;
  check(tensors[i].dtype() == int64, "input ", i, " must hold integers, got ", tensors[i].dtype());
  return tensors[i].to_vector<Index>();
}

Floats Args::floats(std::size_t i, const Floats& otherwise) const {
  return (*this)[i].defined() ? tensors[i].to_vector<double>() : otherwise;
}

double Args::number(std::size_t i, double otherwise) const {
  return (*this)[i].defined() ? tensors[i].item<double>() : otherwise;
}

Shape Args::shape_in_file() const {
  Shape shape = tensors[0].shape();
  if (batch != fixed_batch) shape[0] = Shape{shape[0], fixed_batch}.numel() / batch;
  return shape;
}

Shape Args::for_batch(Shape shape) const {
  if (batch == fixed_batch) return shape;
  check_whole(batch % fixed_batch == 0 || shape[0] % fixed_batch == 0);
  shape[0] = Shape{shape[0], batch}.numel() / fixed_batch;
  return shape;
}

void Args::check_whole(bool ok) const {
  check(ok, "the graph is made for batches of ", fixed_batch, ", and cannot take one of ", batch);
}

void Args::check_room(const Shape& shape) const {
  check(shape.numel() <= room, "a tensor of shape ", shape,
        " is too large: the limit on what a graph holds at once leaves ", room, " elements for this batch");
}

Index Settings::within(const char* name, Index otherwise, Index least, Index most) {
  const Index value = integer(name, otherwise);
  refuse_unless(value >= least && value <= most, has(name) ? text(name, '=', value) : text("no ", name));
  return std::clamp(value, least, most);
}

Shape Settings::sizes(const char* name, Index least, int each) {
  const Ints values = ints(name);
  const auto fits = [&](Index value) { return value >= least && value <= largest_size; };
  const bool ok = std::ssize(values) <= 3 * each && std::ssize(values) % each == 0 &&
                  std::all_of(values.begin(), values.end(), fits);
  refuse_unless(ok, text(name, "=[", joined(values), ']'));
  return ok ? Shape(values) : Shape();
}

std::string Settings::choice(const char* name, const std::vector<std::string>& values) {
  std::string value = get(name, values.front());
  refuse_unless(std::count(values.begin(), values.end(), value) > 0, text(name, '=', value));
  return value;
}

void Settings::refuse_unless(bool ok, const std::string& what) {
  if (!ok) refused_.push_back(text(node.op, " with ", what));
}

std::vector<std::string> Settings::unsupported() const {
  std::vector<std::string> all = refused_;
  for (const auto& [name, value] : node.attributes) {
    if (!asked_.contains(name)) all.push_back(text(node.op, " with the attribute ", name));
  }
  return all;
}

char Operator::role(std::size_t input) const {
  const std::size_t at = input < inputs.find('|') ? input : input + 1;
  return at < inputs.size() && inputs[at] != '*' ? inputs[at] : 'x';
}

bool Operator::accepts(const Node& node) const {
  const bool takes_more = inputs.ends_with('*');
  const std::size_t needed = std::min(inputs.find_first_of("|*"), inputs.size());
  const std::size_t most = inputs.size() - (needed < inputs.size() ? 1 : 0);
  const auto given =
      static_cast<std::size_t>(std::find(node.inputs.begin(), node.inputs.end(), "") - node.inputs.begin());
  return given >= needed && (takes_more ? given == node.inputs.size() : node.inputs.size() <= most);
}

const Operators& operators() {
  static const Operators table = [] {
    Operators all;
    for (const auto part : {elementwise_operators, indexing_operators, layer_operators, making_operators,
                            reducing_operators, sampling_operators, sequence_operators, shaping_operators})
      all.merge(part());
    return all;
  }();
  return table;
}

Kernel constant_kernel(const Tensor& value) {
  const Array values = value.array().contiguous();
  return [bytes = std::string(core::bytes_of(values)), shape = values.shape(), dtype = values.dtype()](const Args&) {
    const Array copy = Array::empty(shape, dtype);
    if (!bytes.empty()) std::memcpy(copy.writable_bytes(), bytes.data(), bytes.size());
    return Tensor(copy);
  };
}

std::set<int> positions(const Ints& axes, Index rank) {
  check(rank <= max_rank, "a tensor can have ", max_rank, " axes, not ", rank);
  std::set<int> found;
  for (const Index axis : axes) found.insert(core::wrap_axis("axis", axis, Shape::filled(static_cast<int>(rank), 1)));
  check(found.size() == axes.size(), "the axes [", joined(axes), "] name one twice");
  return found;
}

Tensor positions_along(const Shape& shape, int axis) {
  return arange(shape[axis], int64).reshape(Shape::filled(shape.size() - 1, 1).with(axis, shape[axis]));
}

Shape axes_from(const Tensor& x, int first) {
  Shape axes;
  for (int axis = first; axis < x.dim(); ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace tarn::onnx
