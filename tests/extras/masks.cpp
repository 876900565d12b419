#include <tarn/core/file.hpp>

#include "data_support.hpp"
#include "formats/images/mask.hpp"

namespace {

data::Source open_arrays(const Tensor& x, const Tensor& y, const data::OpenOptions& options = {}) {
  const TemporaryFolder folder;
  save_npy(folder.path / "x.npy", x);
  save_npy(folder.path / "y.npy", y);
  return data::open(folder.path, options);
}

}  // namespace

TEST_CASE("Arrays of masks settle the task and the channels, at each rank") {
  const auto shapes_of = [](const Shape& x, const Shape& y, data::Task task = data::Task::automatic) {
    const data::Source source = open_arrays(zeros(x), randint(0, 3, y), {.task = task});
    CHECK(source.task == data::Task::segment);
    CHECK(source.classes == Strings{"0", "1", "2"});
    return text(source.shape);
  };
  manual_seed(0);
  CHECK(shapes_of({5, 2, 40}, {5, 40}) == "(2, 40)");
  CHECK(shapes_of({5, 40}, {5, 40}, data::Task::segment) == "(1, 40)");
  CHECK(shapes_of({5, 6, 7, 9}, {5, 6, 7, 1}) == "(9, 6, 7)");
  CHECK(shapes_of({5, 6, 7, 9}, {5, 6, 7, 9}) == "(1, 6, 7, 9)");
  CHECK(shapes_of({2, 1, 5000}, {2, 1, 5000}) == "(1, 2048)");
  CHECK_ERROR(open_arrays(zeros({5, 40}), randint(0, 2, {5, 40})), "y.npy", "say `task`");
  CHECK_ERROR(open_arrays(zeros({5, 1, 6, 7}), randint(0, 2, {5, 6, 8})), "y.npy", "(5, 1, 6, 7)", "(5, 6, 8)");
  CHECK_ERROR(open_arrays(zeros({5, 3, 6, 7}), randint(0, 2, {5, 3, 6, 7})), "y.npy", "an axis of classes");
  CHECK_ERROR(open_arrays(zeros({5, 6, 7}), 2 * randint(0, 2, {5, 6, 7}) - 1), "y.npy", "only the class 1");
  const Tensor stray = 255 * (rand({5, 20, 20}) < 0.3);
  stray[0][0][0].copy_(1);
  CHECK(open_arrays(zeros({5, 20, 20}), stray).classes == Strings{"0", "255"});
  const Tensor rare = 255 * (rand({5, 50, 50}) < 0.3);
  rare.slice(1, 0, 2).slice(2, 0, 2).copy_(1);
  CHECK(open_arrays(zeros({5, 50, 50}), rare).classes == Strings{"0", "1"});
  CHECK_ERROR(open_arrays(zeros({5, 6, 7}), rand({5, 6, 7})), "y.npy", "whole numbers");
}

#ifdef TARN_HAS_PNG

namespace {

std::string mask_file(const std::string& name) { return core::read_file(sample_files / "masks" / name); }

std::string grey_picture(
    Index side, const std::function<int(Index)>& level = [](Index) { return 9; }) {
  std::string bytes = text("P5 ", side, ' ', side, " 255\n");
  for (Index i = 0; i < side * side; ++i) bytes += static_cast<char>(level(i));
  return bytes;
}

struct MaskFolder : TemporaryFolder {
  explicit MaskFolder(const Strings& masks) {
    for (std::size_t i = 0; i < masks.size(); ++i) {
      put(text("images/", i, ".png"), mask_file("numbers.png"));
      put(text("masks/", i, ".png"), masks[i]);
    }
  }
};

std::vector<int> last_row(const data::Source& source, Index i = 0) {
  return source.train.examples->get(i).target[-1].to_vector<int>();
}

}  // namespace

TEST_CASE("Each way to store a mask gives its classes, and is written back alike") {
  struct Case {
    const char* file;
    Strings classes;
    std::vector<int> row;
  };
  for (const auto& [file, classes, row] :
       std::vector<Case>{{"numbers.png", {"0", "1", "2"}, {0, 0, 1, 255}},
                         {"deep.png", {"0", "1", "2"}, {0, 0, 1, 255}},
                         {"palette.png", {"0", "1", "2"}, {0, 0, 1, 255}},
                         {"colors.png", {"#000000", "#008000", "#800000"}, {0, 0, 1, 2}},
                         {"bilevel.png", {"0", "255"}, {0, 0, 1, 1}},
                         {"white-first.png", {"0", "255"}, {0, 0, 1, 1}},
                         {"transparent.png", {"0", "255"}, {0, 0, 1, 1}}}) {
    INFO(file);
    const MaskFolder folder({mask_file(file)});
    const data::Source source = data::open(folder.path);
    CHECK(source.classes == classes);
    CHECK(last_row(source) == row);

    const Tensor first_rows = source.train.examples->get(0).target.slice(0, 0, 3);
    const auto written = folder.put("again.png", formats::encode_mask(first_rows, source.conventions.mask_values));
    if (file != std::string("deep.png") && file != std::string("transparent.png"))
      CHECK_CLOSE(load_image(written, {.channels = 3}),
                  load_image(sample_files / "masks" / file, {.channels = 3}).slice(1, 0, 3), 0);
  }
}

TEST_CASE("Masks that were saved in several ways agree, or are refused") {
  const MaskFolder mixed({mask_file("bilevel.png"), mask_file("white-first.png")});
  CHECK(last_row(data::open(mixed.path), 1) == std::vector{0, 0, 1, 1});
  const MaskFolder known({mask_file("numbers.png")}), other({mask_file("colors.png")});
  const data::OpenOptions trained = as_trained_on(data::open(known.path));
  CHECK_ERROR(data::open(other.path, trained), "masks/0.png", "#008000", "none of the 3 classes");
#ifdef TARN_HAS_STB
  const MaskFolder levels({grey_picture(4, [](Index i) { return std::array{0, 128, 255, 255}.data()[i % 4]; })});
  CHECK(data::open(levels.path).classes == Strings{"0", "128", "255"});
  const MaskFolder both({mask_file("bilevel.png"), grey_picture(4, [](Index i) { return i % 2; })});
  CHECK_ERROR(data::open(both.path), "some masks have 1 and others 255");
  const MaskFolder blurred({grey_picture(4, [](Index i) { return i % 4 < 2 ? i : 255 - i; })});
  CHECK(last_row(data::open(blurred.path)) == std::vector{0, 0, 1, 1});
#endif
}

TEST_CASE("Pictures find their masks in each usual layout") {
  for (const Strings& names : std::vector<Strings>{
           {"train/images/a.jpg", "train/masks/a.png", "test/images/a.jpg", "test/masks/a.png"},
           {"set/images/train/a.png", "set/masks/train/a_mask.png", "set/images/test/b.png",
            "set/masks/test/b_mask.png"},
           {"train_images/img_1.png", "train_masks/mask_1.png", "TestImages/x/1.png", "TestLabels/x/1.png"}}) {
    INFO(names[0]);
    const TemporaryFolder folder;
    for (const std::string& name : names) folder.put(name, mask_file("numbers.png"));
    const data::Source source = data::open(folder.path);
    CHECK(source.task == data::Task::segment);
    CHECK(source.train.names == Strings{(folder.path / names[0]).make_preferred().string()});
    CHECK(source.test.size() == 1);
  }
  const TemporaryFolder faces;
  for (const char* name : {"mask/1.png", "no_mask/1.png"}) faces.put(name, mask_file("numbers.png"));
  CHECK(data::open(faces.path).classes == Strings{"mask", "no_mask"});
  CHECK_ERROR(data::open(faces.path, {.task = data::Task::segment}), "there are no masks");
}

TEST_CASE("All that is wrong with masks is listed at once, by name") {
  const MaskFolder folder({mask_file("numbers.png"), mask_file("numbers.png"), "not a picture", mask_file("deep.png")});
  folder.put("masks/orphan.png", mask_file("numbers.png"));
  folder.put("images/lonely.png", mask_file("numbers.png"));
  save_png(folder.path / "masks/1.png", zeros({1, 4, 5}, uint8));
  CHECK_ERROR(data::open(folder.path), "4 examples", "orphan.png: the mask has no picture",
              "lonely.png: it has no mask", "1.png: the mask has size (4, 5)", "2.png: not a PNG");
  const data::Source rest = data::open(folder.path, {.skip_damaged = true});
  CHECK(rest.train.size() == 2);
  CHECK(rest.damaged.size() == 4);
  CHECK(last_row(rest, 1) == std::vector{0, 0, 1, 255});
}

TEST_CASE("With a shape, a mask is resized with its picture and keeps its classes") {
  const MaskFolder folder({mask_file("numbers.png")});
  const data::Source source = data::open(folder.path, {.shape = {1, 4, 8}});
  CHECK_FALSE(source.conventions.tiled);
  CHECK(last_row(source) == std::vector{0, 0, 0, 0, 1, 1, 255, 255});
}

#endif
