// Weights that lie beside a model, in files of their own.
#include "../model.hpp"

namespace tarn::onnx {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& file, const fs::path& folder) {
  const fs::path way = file.lexically_relative(folder);
  return !way.empty() && *way.begin() != "..";
}

// In a hub's cache both files are links into one folder elsewhere, so the model's own link counts too.
fs::path checked_path(const fs::path& model, const std::string& location) {
  const fs::path folder = fs::absolute(model).parent_path();
  const fs::path file = folder / location;
  const auto check_inside = [&](bool ok) {
    check(ok, model.string(), ": its data file '", location, "' must lie in the model's folder");
  };
  check_inside(fs::path(location).is_relative() && lies_in(file.lexically_normal(), folder.lexically_normal()));
  std::error_code error;
  check(fs::is_regular_file(file, error), model.string(), ": its weights are in '", location,
        "', but there is no such file beside it; copy both");
  fs::path real = fs::canonical(file, error);
  check_inside(lies_in(real, fs::canonical(folder, error)) ||
               real.parent_path() == fs::canonical(model, error).parent_path());
  return real;
}

}  // namespace

Model read_model_file(const fs::path& path) {
  const core::SharedBytes bytes = core::map_file(path);
  check(bytes().size() <= largest_file, path.string(), ": the file has ", bytes().size(),
        " bytes, but an ONNX file can have 2 GiB");
  struct DataFile {
    core::SharedBytes bytes;
    Index taken = 0;
  };
  std::map<fs::path, DataFile> files;
  return read_model(bytes(), path.string(), [&](const std::string& location, Index offset, Index length) {
    const fs::path real = checked_path(path, location);
    DataFile& file = files[real];
    if (!file.bytes) file.bytes = core::map_file(real);
    const std::string_view all = file.bytes();
    // Tensors that overlap could take any multiple of the file's size.
    check(length <= std::ssize(all) - std::max(offset, file.taken), path.string(), ": its data file '", location,
          "' has ", all.size(), " bytes, which is too few for the weights; is it cut off?");
    file.taken += length;
    return all.substr(static_cast<std::size_t>(offset), static_cast<std::size_t>(length));
  });
}

}  // namespace tarn::onnx
