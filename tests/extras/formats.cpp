// Most of these files are what reference/make_files.py wrote with NumPy and Pillow.
#include <tarn/core/file.hpp>

#include "formats/formats.hpp"
#include "formats/images/image.hpp"
#include "support.hpp"

using namespace std::string_literals;

TEST_CASE("IDX files of each type are read, plain or gzip") {
  const std::string three_bytes = "\0\0\x08\x01\0\0\0\x03\x07\x08\x09"s;
  // The same, from Python's gzip.compress.
  const std::string three_bytes_gzip =
      "\x1F\x8B\x08\x00\x00\x00\x00\x00\x02\x03\x63\x60\xE0\x60\x64\x60"
      "\x60\x60\x66\xE7\xE0\x04\x00\xAD\x98\x0A\xBA\x0B\x00\x00\x00"s;
  const TemporaryFolder folder;
  const auto load = [&](const std::string& bytes) { return load_idx(folder.put("file", bytes)); };
  CHECK(load(three_bytes).to_vector<int>() == std::vector{7, 8, 9});
  CHECK(load(three_bytes_gzip).to_vector<int>() == std::vector{7, 8, 9});
  CHECK(load("\0\0\x09\x02\0\0\0\x01\0\0\0\x01\xFE"s).item<int>() == -2);
  CHECK(load("\0\0\x0B\0\xFE\x01"s).item<int>() == -511);
  CHECK(load("\0\0\x0C\0\0\x01\0\x02"s).item<int>() == 65538);
  CHECK(load("\0\0\x0D\0\x3F\xC0\0\0"s).item<float>() == 1.5);
  CHECK(load("\0\0\x0E\0\xC0\x04\0\0\0\0\0\0"s).item<double>() == -2.5);
  for (const std::string& whole : {three_bytes, three_bytes_gzip}) {
    for (std::size_t size = 0; size < whole.size(); ++size)
      CHECK_ERROR(load(whole.substr(0, size)), "file: ", "cut off");
  }
  CHECK_ERROR(load(three_bytes + "x"), "needs 3 bytes");
  CHECK_ERROR(load("<html>"), "not an IDX file");
  CHECK_ERROR(load("\0\0\x08\x02\xFF\xFF\xFF\xFF\x0F\xFF\xFF\xFF"s), "cut off");
  std::string damaged = three_bytes_gzip;
  ++damaged[damaged.size() - 6];
  CHECK_ERROR(load(damaged), "damaged");
}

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
    const std::string bytes = text("\x93NUMPY\1\0"s, static_cast<char>(header.size()), '\0', header, data);
    return formats::open_npy("x.npy", core::hold(bytes)).read();
  };
  CHECK(parse("{'shape': (2L,), \"fortran_order\": False, 'descr': '|u1'}", "ab").to_vector<char>() ==
        std::vector{'a', 'b'});
  CHECK_ERROR(parse("{'shape': (99999999999,), 'fortran_order': False, 'descr': '|u1'}", "ab"), "x.npy", "cut off");
  CHECK_ERROR(parse("{'shape': (1,1,1,1,1,1,1,1,1), 'fortran_order': False, 'descr': '|u1'}", "a"), "limited to 8");
  const std::string whole = core::read_file(sample_files / "count-f4.npy");
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_ERROR(formats::open_npy("x.npy", core::hold(whole.substr(0, size))), "cut off");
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
  CHECK_ERROR(formats::Npz("a.npz", core::hold(whole.substr(0, 200))), "a.npz", "cut off");
  std::string bomb = whole;
  const std::string declared("\x10\x07\0\0", 4);  // 1,808 bytes, which both of the member's headers say.
  for (std::size_t at = 0; (at = bomb.find(declared, at)) != std::string::npos;) bomb[at + 1] = 0;
  CHECK_ERROR(formats::Npz("a.npz", core::hold(bomb)).open("x"), "'x'", "size");
  std::string flipped = core::read_file(sample_files / "keras.npz");
  ++flipped[200];
  formats::Npz damaged("a.npz", core::hold(flipped));
  CHECK_ERROR(damaged.open("x_train"), "'x_train'", "damaged", "CRC");
  for (const char* name : {"y_test", "y_train", "y_test"}) CHECK(damaged.open(name).read().to_vector<Index>()[0] == 1);
}

#if defined(TARN_HAS_PNG) && defined(TARN_HAS_JPEG)
TEST_CASE("a draft of a large JPEG is decoded at a reduced scale, and nearly the same") {
  const std::filesystem::path file = sample_files / "large.jpg";
  CHECK(formats::decode_image("large", core::read_file(file), {.least_side = 60}).shape() == Shape{1, 64, 64});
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
  CHECK_ERROR(formats::decode_image("a",
                                    "\0\0\0\x18"
                                    "ftypheic"s),
              "HEIC");
  for (const char* name : {"rgb.png", "progressive.jpg", "grey.jpg"}) {
    const std::string whole = core::read_file(sample_files / name);
    for (std::size_t size = 0; size + 2 < whole.size(); size += 3)
      CHECK_ERROR(formats::decode_image(name, whole.substr(0, size)), name);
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
      CHECK_ERROR(formats::decode_image(source, whole.substr(0, size)), source);
  }
  CHECK(Tensor(formats::decode_image("a", "P2\n# plain\n3 1\n15\n0 5 15\n")).to_vector<int>() ==
        std::vector{0, 85, 255});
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
