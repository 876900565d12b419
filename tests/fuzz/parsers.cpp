#include <tarn/core/finally.hpp>
#include <tarn/tarn.hpp>

#include <sys/mman.h>
#include <unistd.h>
#include <fstream>
#include <regex>

#include "formats/images/codecs.hpp"
#include "targets.hpp"

using namespace tarn;

namespace {

const std::string sample_files = TARN_SOURCE_DIR "/tests/files";

std::string as_file(std::string_view bytes) {
  static const int file = memfd_create("data", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) std::abort();
  return text("/proc/self/fd/", file);
}

void attempt(const std::function<void()>& step) try { step(); } catch (const Error&) {
  return;  // The next step may still find a fault.
}

void use(const data::Source& source) {
  for (const data::Part* part : {&source.train, &source.validation, &source.test}) {
    if (part->examples) part->examples->get(part->examples->size() - 1);
  }
  data::describe(source);
  data::doubts_about(source);
}

}  // namespace

void fuzz_idx(std::string_view bytes) {
  formats::open_idx("idx", [bytes] { return bytes; }).read().clone();
}

// As labels, as inputs and as a tensor.
void fuzz_npy(std::string_view bytes) {
  const std::string file = as_file(bytes);
  attempt([&] { use(data::open(sample_files + "/rows-x.npy", {.label = file})); });
  attempt([&] { use(data::open(file, {.labelled = false})); });
  formats::open_npy("npy", [bytes] { return bytes; }).read().clone();
}

// As arrays, or as any other archive.
void fuzz_npz(std::string_view bytes) {
  attempt([&] { use(data::open(as_file(bytes))); });
  formats::Npz archive("npz", [bytes] { return bytes; });
  for (const std::string& name : archive.names()) archive.open(name).read();
}

void fuzz_safetensors(std::string_view bytes) {
  for (const auto& entry : parse_safetensors(bytes)) entry.second.clone();
}

// A valid graph may fill the memory or run for hours, which is no fault. So run.sh caps an allocation, and the graph
// runs only on a small input.
void fuzz_onnx(std::string_view bytes) {
  nn::OnnxModel model = nn::OnnxModel::parse(bytes);
  attempt([&] { nn::OnnxModel::from_outline(model.outline(), model.state_dict(), ""); });
  std::vector<Tensor> inputs;
  for (const nn::OnnxPort& port : model.inputs()) {
    Shape shape = port.shape.value_or(Shape{2, 3});
    for (Index& size : shape) size = size < 0 ? 2 : size;
    if (!shape.empty() && bytes.size() % 4 == 0) shape[0] = 3;
    if (shape.numel() > 2000) return;
    inputs.push_back(ones(shape, port.dtype));
  }
  attempt([&] { model.for_examples().logits().without_head(); });
  model.train(bytes.size() % 3 == 0);
  for (const Tensor& output : model.run(inputs)) {
    if (output.requires_grad() && output.numel() < 100'000) output.sum().backward();
  }
}

void fuzz_exif(std::string_view bytes) {
  const int orientation = formats::exif_orientation(bytes);
  if (orientation < 1 || orientation > 8) throw std::logic_error(text("orientation ", orientation));
}

// The length picks the options, so that any CSV file is a seed as it is.
void fuzz_csv(std::string_view bytes) {
  const std::vector<data::OpenOptions> options{
      {},
      {.label = "first"},
      {.label = "b"},
      {.label = "none", .labelled = false},
      {.shape = {1, 2}, .labelled = false},
      {.classes = {"cat", "dog"}, .columns = {"b", "a"}},
      {.shape = {2}, .columns = {"a", "b"}, .labelled = false},
      {.shape = {2}, .classes = {"0", "1"}, .conventions = {"c", "-xxy"}},
      {.encoding = "windows-1252", .ignore = {"2", ".b"}, .spelling = data::Spelling::loose},
      {.encoding = "utf-16"},
      {.decimal = data::Decimal::comma},
      {.labelled = false, .conventions = {"", "y-x"}}};
  use(data::open(as_file(bytes), options[bytes.size() % options.size()]));
}

void fuzz_image(std::string_view bytes) {
  const Index channels = bytes.size() % 3 == 0 ? 0 : 1;
  formats::decode_image("image", bytes, {.channels = channels, .size = {3, 2}, .keep_depth = bytes.size() % 2 == 0});
}

// Each line is a file's path. After a colon comes its text, with / for a line break; without one it is a sample file.
void fuzz_layout(std::string_view bytes) {
  namespace fs = std::filesystem;
  static const fs::path root = fs::temp_directory_path() / text("tarn-fuzz-", getpid());
  static const std::regex plain_path(R"((\w{1,12}/){0,4}\w[\w.]{0,20})");  // It stays inside the root.
  static const std::string image = core::read_file(sample_files + "/grey.pgm");
  static const std::string array = core::read_file(sample_files + "/count-u1.npy");
  static const std::string labels = core::read_file(sample_files + "/bool.npy");
  fs::create_directory(root);
  const core::Finally clean_up([] { fs::remove_all(root); });
  std::istringstream lines{std::string(bytes)};
  std::string line;
  for (int count = 0; count < 16 && std::getline(lines, line); ++count) {
    const std::string name = line.substr(0, line.find(':'));
    if (name.size() > 80 || !std::regex_match(name, plain_path)) continue;
    std::string contents = name.ends_with("y.npy") ? labels : name.ends_with(".npy") ? array : image;
    if (name != line) {
      contents = line.substr(name.size() + 1);
      std::replace(contents.begin(), contents.end(), '/', '\n');
    }
    std::error_code is_a_file;
    fs::create_directories((root / name).parent_path(), is_a_file);
    std::ofstream(root / name, std::ios::binary) << contents;
  }
  const std::vector<data::OpenOptions> options{
      {}, {.label = "last"}, {.label = "b", .skip_damaged = true}, {.classes = {"cat", "dog"}}, {.labelled = false}};
  use(data::open(root, options[bytes.size() % options.size()]));
}

void fuzz_model(std::string_view bytes) {
  // A valid model may fill the memory or run for hours, which is no fault. Sizes from 10^13 on must be refused.
  static const std::regex costly(R"((^|[^\d.])\d{3,13}(?!\d)|\d[eE]\+?0*1?\d(?!\d))");
  if (std::regex_search(bytes.begin(), bytes.end(), costly)) return;
  const auto model = nn::from_json(bytes);
  static const std::regex costly_to_run(R"((^|[^\d.])\d\d(?!\d))");
  if (std::regex_search(bytes.begin(), bytes.end(), costly_to_run)) return;
  for (const Shape& shape : {Shape{2, 1, 6, 5}, Shape{2, 1, 9}, Shape{2, 1, 3, 4, 2}, Shape{2, 3}}) {
    try {
      const Tensor y = (*model)(ones(shape).requires_grad_());
      if (y.requires_grad()) y.sum().backward();
    } catch (const Error&) {
      continue;
    }
  }
}
