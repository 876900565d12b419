// The part of a Predictor that an application calls: from a frame or a file's bytes to named values.
#include <tarn/autograd/create.hpp>

#include "../formats/images/byte_resizer.hpp"
#include "../readers/media_files.hpp"
#include "../tasks/task.hpp"

namespace tarn::nn {
namespace {

Index bytes_per_pixel(PixelFormat format) {
  return format == PixelFormat::grey ? 1 : format == PixelFormat::rgb || format == PixelFormat::bgr ? 3 : 4;
}

std::vector<NamedValue> named_values(const Predictor& predictor, const Tensor& batch) {
  const Checkpoint& about = predictor.about();
  const Tensor output = predictor(batch);
  const std::vector<double> values = predictor.values(output).to_vector<double>();
  check(values.size() == about.classes.size(), "Predictor: predict needs a name for each output, but there are ",
        about.classes.size(), " for ", output.shape(), "; for masks, call decide on what prepare gives");
  const std::unique_ptr<training::Task> task = training::Task::of(about);
  const std::vector<double> decided = task->decide(output).to_vector<double>();
  const bool are_measurements = about.task == data::Task::regress;
  std::vector<NamedValue> named;
  named.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bool is_chosen =
        task->has_classes() ? decided[0] == static_cast<double>(i) : are_measurements || decided[i] == 1;
    named.push_back({about.classes[i], values[i], is_chosen});
  }
  if (!are_measurements)
    std::ranges::stable_sort(named, std::greater(),
                             [](const NamedValue& one) { return std::pair(one.is_chosen, one.value); });
  return named;
}

}  // namespace

void Predictor::prepare(const Frame& frame, Tensor& batch) const {
  const Shape& shape = about_.input_shape;
  check(shape.size() == 3 && (shape[0] == 1 || shape[0] == 3),
        "Predictor: a frame needs a model of grey or colour pictures, but this one takes ", shape);
  check(
      frame.pixels != nullptr && frame.width > 0 && frame.height > 0 && frame.height <= (Index{1} << 28) / frame.width,
      "Predictor: a frame needs from 1 to 2^28 pixels, got ", frame.width, 'x', frame.height,
      frame.pixels == nullptr ? " at a null pointer" : "");
  const Index row_bytes = frame.width * bytes_per_pixel(frame.format);
  Frame strided = frame;
  if (strided.row_stride == 0) strided.row_stride = row_bytes;
  check(strided.row_stride >= row_bytes, "Predictor: a row of ", frame.width, " pixels has ", row_bytes,
        " bytes, but the frame's row_stride is ", strided.row_stride);

  const Shape size{frame.height, frame.width};
  const Shape wanted = about_.conventions.tiled ? size.with(0, shape[0]) : shape;
  thread_local std::optional<formats::ByteResizer> resizer;
  if (!resizer || !resizer->suits(size, wanted, about_.conventions.resizing))
    resizer.emplace(size, wanted, about_.conventions.resizing);
  const Shape needed = resizer->shape().with(0, 1);
  if (!batch.defined() || batch.shape() != needed || batch.dtype() != uint8 || !batch.is_contiguous())
    batch = zeros(needed, uint8);
  (*resizer)(strided, batch.array().writable<std::uint8_t>());
}

Tensor Predictor::prepare(std::string_view file) const {
  check(about_.input_shape.size() == (about_.conventions.sample_rate > 0 ? 2 : 3),
        "Predictor: a file needs a model of pictures or sounds, but this one takes ", about_.input_shape);
  return data::decode_media("Predictor: the file in memory", file, about_.open_options()).unsqueeze(0);
}

std::vector<NamedValue> Predictor::predict(const Frame& frame) const {
  Tensor batch;
  prepare(frame, batch);
  return named_values(*this, batch);
}

std::vector<NamedValue> Predictor::predict(std::string_view file) const { return named_values(*this, prepare(file)); }

}  // namespace tarn::nn
