// Files that reference/make_files.py wrote with NumPy, Pillow and safetensors.
#include <tarn/core/file.hpp>
#include <tarn/core/formats.hpp>
#include <tarn/core/image.hpp>

#include "support.hpp"

using namespace std::string_literals;

TEST_CASE("NPY files of each type, order and version are read") {
  int seen = 0;
  for (const auto& entry : std::filesystem::directory_iterator(sample_files)) {
    if (!entry.path().filename().string().starts_with("count-")) continue;
    INFO(entry.path());
    CHECK_CLOSE(load_npy(entry.path()), arange(6).reshape({2, 3}), 0);
    ++seen;
  }
  CHECK(seen == 18);
  const auto load = [](const std::string& name) { return load_npy(sample_files / (name + ".npy")); };
  CHECK(load("count-u2").dtype() == int64);
  CHECK(load("count-f2").dtype() == float32);
  CHECK(load("bool").to_vector<bool>() == std::vector{true, false});
  CHECK_CLOSE(load("scalar"), tensor(-2.5), 0);
  CHECK(load("empty").shape() == Shape{0, 3});
  CHECK_CLOSE(load("halves"), tensor({-1.5, 0x1p-24, inf, not_a_number}), 0);
  CHECK_ERROR(load("huge"), "huge.npy", "does not fit int64");
  CHECK_ERROR(load("object"), "object arrays");
  CHECK_ERROR(load("string"), "string arrays");
  CHECK_ERROR(load("structured"), "structured arrays");
  CHECK_ERROR(load("complex"), "<c8");
}

TEST_CASE("an NPY header may have any order and length, but the data must be all there") {
  const auto parse = [](const std::string& header, const std::string& data) {
    return Tensor(
        core::parse_npy("x.npy", text("\x93NUMPY\1\0"s, static_cast<char>(header.size()), '\0', header, data)));
  };
  CHECK(parse("{'shape': (2L,), \"fortran_order\": False, 'descr': '|u1'}", "ab").to_vector<char>() ==
        std::vector{'a', 'b'});
  CHECK_ERROR(parse("{'shape': (99999999999,), 'fortran_order': False, 'descr': '|u1'}", "ab"), "x.npy", "cut off");
  CHECK_ERROR(parse("{'shape': (1,1,1,1,1,1,1,1,1), 'fortran_order': False, 'descr': '|u1'}", "a"), "limited to 8");
  const std::string whole = core::read_file(sample_files / "count-f4.npy");
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_ERROR(core::parse_npy("x.npy", whole.substr(0, size)), "cut off");
}

TEST_CASE("save_npy writes what NumPy writes") {
  const TemporaryFolder folder;
  for (const char* name : {"count-f4.npy", "count-i8.npy", "count-u1.npy", "bool.npy", "scalar.npy", "empty.npy"}) {
    save_npy(folder.path / name, in_each_layout(load_npy(sample_files / name)).back());
    CHECK(core::read_file(folder.path / name) == core::read_file(sample_files / name));
  }
}

TEST_CASE("NPZ archives are read, stored or deflated, and one bad member blocks no other") {
  CHECK(load_npz(sample_files / "keras.npz", "y_train").to_vector<int>() == std::vector{1, 0, 2, 1});
  CHECK_ERROR(load_npz(sample_files / "keras.npz", "note"), "keras.npz", "'note'", "object");
  CHECK(load_npz(sample_files / "zip64.npz").at("b").to_vector<int>() == std::vector{2, 0, 4, 2});
  const std::string whole = core::read_file(sample_files / "volumes.npz");
  CHECK_ERROR(core::Npz("a.npz", core::hold(whole.substr(0, 200))), "a.npz", "cut off");
  std::string bomb = whole;
  const std::string declared("\x10\x07\0\0", 4);  // 1,808 bytes, which both of the member's headers say.
  for (std::size_t at = 0; (at = bomb.find(declared, at)) != std::string::npos;) bomb[at + 1] = 0;
  CHECK_ERROR(core::Npz("a.npz", core::hold(bomb)).read("x"), "'x'", "size");
  std::string flipped = core::read_file(sample_files / "keras.npz");
  ++flipped[200];
  core::Npz damaged("a.npz", core::hold(flipped));
  CHECK_ERROR(damaged.read("x_train"), "'x_train'", "damaged", "CRC");
  for (const char* name : {"y_test", "y_train", "y_test"}) CHECK(damaged.read(name).data<Index>()[0] == 1);
}

TEST_CASE("safetensors files from Python are read") {
  Metadata metadata;
  const TensorMap tensors = load_safetensors(sample_files / "dtypes.safetensors", &metadata);
  CHECK(metadata == Metadata{{"made by", "safetensors"}});
  CHECK(tensors.size() == 10);
  for (const auto& [name, value] : tensors) {
    if (name.starts_with("torch.")) CHECK(value.to_vector<int>() == std::vector{0, 1, 2});
  }
  CHECK_CLOSE(tensors.at("scalar"), tensor(7), 0);
  CHECK(tensors.at("empty").shape() == Shape{2, 0});
  CHECK_ERROR(load_safetensors(sample_files / "pickled.pt"), "pickled.pt", "torch.load");
  nn::Sequential model(nn::BatchNorm1d(2));
  model.load_state_dict(load_safetensors(sample_files / "data-parallel.safetensors"));
  CHECK_CLOSE(model.state_dict().at("0.running_mean"), tensor({1, 2}), 1e-6);
}

#if defined(TARN_HAS_PNG) && defined(TARN_HAS_JPEG)
TEST_CASE("a draft of a large JPEG is decoded at a reduced scale, and nearly the same") {
  const std::filesystem::path file = sample_files / "large.jpg";
  CHECK(core::decode_image("large", core::read_file(file), {.least_side = 60}).shape() == Shape{1, 64, 64});
  CHECK_CLOSE(load_image(file, {.size = 8, .draft = true}), load_image(file, {.size = 8}), 1.0 / 255, 255);
}

TEST_CASE("images are read as Pillow reads them") {
  const TensorMap expected = load_safetensors(sample_files / "images.safetensors");
  CHECK(expected.size() == 19);
  for (const auto& [name, pixels] : expected) {
    INFO(name);
    const Tensor image = name.ends_with("5x30") ? load_image(sample_files / "noise.png", {.size = {5, 30}})
                                                : load_image(sample_files / name);
    CHECK_CLOSE(image, pixels, name.ends_with(".jpg") ? 1.0 / 255 : 0, 255);  // Builds of libjpeg round differently.
  }
  CHECK_CLOSE(load_image(sample_files / "rgb.png", {.channels = 1}), expected.at("deep.png"), 1.0 / 255, 255);
  CHECK_CLOSE(load_image(sample_files / "deep.png", {.channels = 3}), expected.at("deep.png").expand({3, -1, -1}), 0);
}

TEST_CASE("images that cannot be read say why") {
  CHECK_ERROR(core::decode_image("a",
                                 "\0\0\0\x18"
                                 "ftypheic"s),
              "HEIC");
  for (const char* name : {"rgb.png", "progressive.jpg", "grey.jpg"}) {
    const std::string whole = core::read_file(sample_files / name);
    for (std::size_t size = 0; size + 2 < whole.size(); size += 3)
      CHECK_ERROR(core::decode_image(name, whole.substr(0, size)), name);
  }
}

#if defined(TARN_HAS_STB) && defined(TARN_HAS_TIFF) && defined(TARN_HAS_WEBP)
TEST_CASE("BMP, GIF, PGM, PPM, TIFF and WebP are read as Pillow reads them, and refused if cut off") {
  const TensorMap expected = load_safetensors(sample_files / "more-images.safetensors");
  CHECK(expected.size() == 14);
  for (const auto& [name, pixels] : expected) {
    INFO(name);
    CHECK_CLOSE(load_image(sample_files / name), pixels, name == "alpha.tif" ? 1.0 / 255 : 0,
                255);  // libtiff rounds the alpha's product.
    const std::string source = name;
    const std::string whole = core::read_file(sample_files / name);
    for (std::size_t size = 0; size < whole.size() * 2 / 3; size += 7)
      CHECK_ERROR(core::decode_image(source, whole.substr(0, size)), source);
  }
  CHECK(Tensor(core::decode_image("a", "P2\n# plain\n3 1\n15\n0 5 15\n")).to_vector<int>() == std::vector{0, 85, 255});
}

TEST_CASE("a drawing on a transparent canvas is kept, whether it is white or black") {
  const auto stroke = [](const std::string& name) { return load_image(sample_files / name).select(1, 1); };
  for (const char* name : {"white-stroke.png", "white-stroke.webp", "white-stroke.tif"}) {
    INFO(name);
    CHECK_CLOSE(stroke(name), tensor({{128, 255, 250, 255, 0}, {128, 255, 250, 0, 0}, {128, 255, 250, 0, 0}}), 0);
  }
  CHECK_CLOSE(stroke("white-mask.png"), tensor({{128, 255, 255, 255, 0}}), 0);
  CHECK_CLOSE(stroke("black-stroke.png")[0], tensor({127, 0, 0, 0, 255}), 0);
}

TEST_CASE("a TIFF keeps its bands, its depth and its floats") {
  for (const bool keep_depth : {false, true}) {
    for (const char* name : {"float-alpha.tif", "float-premultiplied.tif"}) {
      CHECK_CLOSE(load_image(sample_files / name, {.keep_depth = keep_depth}).select(1, 0),
                  tensor({{0.0, 0.5}, {0.5, 0.75}, {1.0, 1.0}}), 0);
    }
    for (Index bands = 2; bands <= 5; ++bands) {
      CHECK_CLOSE(load_image(sample_files / text("bands-", bands, ".tif"), {.keep_depth = keep_depth}),
                  arange(6 * bands).reshape({bands, 2, 3}), 0);
    }
  }
  CHECK_CLOSE(load_image(sample_files / "white-is-zero.tif", {.keep_depth = true}),
              tensor({{{65535, 65435, 65280}}}) / 257.0, 1e-6);
  CHECK_CLOSE(load_image(sample_files / "bands-4.tif", {.channels = 3}), arange(18).reshape({3, 2, 3}), 0);
  CHECK_ERROR(load_image(sample_files / "bands-2.tif", {.channels = 1}), "bands-2.tif", "2 bands", "1 channel");
  CHECK_ERROR(load_image(sample_files / "bands-5.tif", {.channels = 3}), "5 bands", "3 channels");
  CHECK_ERROR(load_image(sample_files / "grey.tif", {.channels = 2}), "1 band", "2 channels");
}

TEST_CASE("16 bits are kept if that is asked for") {
  for (const char* name : {"dim.png", "dim.tif", "dim.pgm"}) {
    INFO(name);
    CHECK_CLOSE(load_image(sample_files / name, {.keep_depth = true})[0],
                (arange(14) + 10 * arange(10).unsqueeze(1)) / 257.0, 1e-6);
    CHECK(load_image(sample_files / name).dtype() == uint8);
  }
}
#endif

TEST_CASE("feature maps are saved as a grid") {
  const TemporaryFolder folder;
  save_png(folder.path / "grid.png", image_grid(tensor({{{-1, 1}}, {{5, 0}}, {{3, 3}}}), {.columns = 2, .scale = 1}));
  const Tensor grid = load_image(folder.path / "grid.png")[0];
  CHECK(grid.shape() == Shape{8, 10});
  CHECK(grid[2].to_vector<int>() == std::vector{128, 128, 0, 255, 128, 128, 255, 0, 128, 128});
  CHECK(grid[5].to_vector<int>() == std::vector{128, 128, 0, 0, 128, 128, 128, 128, 128, 128});
  CHECK_ERROR(save_png(folder.path / "bad.png", zeros({1, 2, 2})), "bad.png", "uint8");
}
#else
TEST_CASE("a build without an image library says which is missing") {
  CHECK_ERROR((load_image(sample_files / "rgb.png"), load_image(sample_files / "grey.jpg")), "this build",
              "install lib");
}
#endif
