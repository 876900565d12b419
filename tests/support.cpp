#include "support.hpp"

#include <tarn/core/file.hpp>

#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <random>

std::string difference(const Tensor& got, const Tensor& expected, double tolerance, double least_scale) {
  if (!got.defined()) return "the tensor is undefined";
  if (got.shape() != expected.shape()) return text("shape ", got.shape(), " is not ", expected.shape());
  const Array left = got.array().to(float64).contiguous();
  const Array right = expected.array().to(float64).contiguous();
  const auto* a = left.data<double>();
  const auto* b = right.data<double>();
  const Index count = left.numel();
  for (Index i = 0; i < count; ++i) {
    const double scale = std::isfinite(b[i]) ? std::max(std::abs(b[i]), least_scale) : 0;
    if (a[i] == b[i] || std::abs(a[i] - b[i]) <= tolerance * scale || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    return text(std::setprecision(10), "element ", i, " of ", got.shape(), " is ", a[i], ", not ", b[i]);
  }
  return "";
}

std::string difference_of_sums(const Tensor& got, const Tensor& expected, double tolerance) {
  double mean_size = 0;
  for (const double value : expected.to_vector<double>())
    mean_size += std::isfinite(value) ? std::abs(value) / static_cast<double>(expected.numel()) : 0;
  return difference(got, expected, tolerance, mean_size);
}

std::string wrong_error(const std::function<void()>& f, const std::vector<std::string>& parts) {
  try {
    f();
  } catch (const Error& error) {
    const std::string message = error.what();
    const auto lacks = [&](const std::string& part) { return message.find(part) == std::string::npos; };
    return std::any_of(parts.begin(), parts.end(), lacks) ? message : "";
  }
  return "nothing was thrown";
}

Using::Using(const std::string& level, int threads) {
  set_simd_level(level);
  set_num_threads(threads);
}

Using::~Using() {
  set_simd_level(level_);
  set_num_threads(threads_);
}

void on_each_level(const std::function<void()>& body) {
  for (const std::string& level : simd_levels()) {
    INFO("level " << level);
    const Using scope(level);
    body();
  }
}

std::vector<Tensor> in_each_layout(const Tensor& x) {
  const Tensor values = x.detach();
  if (x.dim() == 0) return {values.clone()};
  Shape wide = x.shape();
  wide[-1] = 2 * wide[-1] + 1;
  const Tensor gappy = full(wide, 77, x.dtype()).slice(-1, 1, wide[-1], 2).copy_(values);
  return {values.clone().contiguous(), values.clone().channels_last(), gappy};
}

std::unique_ptr<nn::Layer> example_model(const std::string& name) {
  return nn::from_json(core::read_file(TARN_SOURCE_DIR "/examples/models/" + name + ".json"));
}

Fixture::Fixture(const std::string& name) {
  const char* fresh = std::getenv("TARN_FIXTURES");
  tensors = load_safetensors(
      std::filesystem::path(fresh != nullptr ? fresh : TARN_SOURCE_DIR "/tests/reference") / name, &metadata);
}

Tensor Fixture::operator[](const std::string& key) const { return tensors.contains(key) ? tensors.at(key) : Tensor(); }

TensorMap Fixture::under(const std::string& prefix) const {
  TensorMap found;
  for (const auto& [key, tensor] : tensors) {
    if (key.starts_with(prefix)) found[key.substr(prefix.size())] = tensor;
  }
  return found;
}

TemporaryFolder::TemporaryFolder() {
  // Its name has what a careless program trips over, so that every test of files tries that too.
  do {
    path = std::filesystem::temp_directory_path() / text("tarn tëst 試験 ", std::random_device()());
  } while (!std::filesystem::create_directory(path));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

std::filesystem::path TemporaryFolder::put(const std::string& name, std::string_view bytes) const {
  std::filesystem::create_directories((path / name).parent_path());
  std::ofstream(path / name, std::ios::binary) << bytes;
  return path / name;
}
