#include <tarn/core/file.hpp>

#include <sys/stat.h>

#include "data_support.hpp"

#if defined(TARN_HAS_PNG) && defined(TARN_HAS_JPEG)
namespace {

// A folder with one small image at each of these paths.
struct Album : TemporaryFolder {
  explicit Album(const Strings& paths) {
    for (const std::string& name : paths) put(name, core::read_file(sample_files / "rgb.png"));
  }
};

Strings in_each(const Strings& folders, const Strings& files = {"cat/1.png", "dog/1.png", "dog/2.png"}) {
  Strings paths;
  for (const std::string& folder : folders) {
    for (const std::string& file : files) paths.push_back(text(folder, '/', file));
  }
  return paths;
}

// With the slashes of this system.
std::string native(const char* path) { return std::filesystem::path(path).make_preferred().string(); }

const Strings pets{"cat", "dog"};

}  // namespace

TEST_CASE("an image folder has a class for each folder") {
  const TemporaryFolder folder;
  const auto copy = [&](const char* from, const char* to) { folder.put(to, core::read_file(sample_files / from)); };
  copy("grey.jpg", "ant/A.JPG");
  copy("noise.png", "Zebra/deeper/really-a-png.jpg");
  copy("rgb.png", "été/图.png");
  for (const char* junk : {"ant/._A.JPG", "ant/Thumbs.db", "ant/notes.txt", ".git/a.png", "__MACOSX/ant/a.png",
                           "$RECYCLE.BIN/a.png", "README"})
    folder.put(junk, "junk");
  const data::Source source = data::open(folder.path);
  CHECK(source.classes == Strings{"Zebra", "ant", "été"});
  CHECK(numbers_of(source.train) == std::vector{0, 1, 2});
  CHECK(source.train.examples->get(1).input.dtype() == uint8);
  CHECK_CLOSE(source.train.examples->get(1).input, load_image(sample_files / "grey.jpg", {3, 64}), 0);
  CHECK(says(source, "2 files of no format that tarn reads: README, " + native("ant/notes.txt")));
  CHECK(says(source, "5 hidden or system files"));

  copy("grey.jpg", "split/train/a/1.jpg");
  copy("grey.jpg", "split/train/b/1.jpg");
  copy("grey.jpg", "split/val/b/1.jpg");
  const data::Source split = data::open(folder.path / "split");
  CHECK(numbers_of(split.validation) == std::vector{1});
  CHECK(all_of(split.train).input.shape() == Shape{2, 1, 10, 14});
}

TEST_CASE("images give the same batch from memory as when they are decoded, and it is a copy") {
  const TemporaryFolder folder;
  for (const char* name : {"grey.jpg", "noise.png", "rgb.png"})
    folder.put(text("class ", name[0], '/', name), core::read_file(sample_files / name));
  const auto examples = data::open(folder.path).train.examples;
  CHECK_FALSE(examples->known_batch({0, 1, 2}).input.defined());
  const Tensor decoded = data::Loader(examples).batch(0).input.to(uint8);
  for (int round = 0; round < 2; ++round) {
    const data::Example known = examples->known_batch({2, 0, 2});
    CHECK(known.target.to_vector<Index>() == std::vector<Index>{2, 0, 2});
    CHECK(known.input.is_contiguous());
    CHECK_CLOSE(known.input, index_select(decoded, 0, known.target), 0);
    known.input.copy_(0);
  }
}

TEST_CASE("folders of parts are found under their usual names, and inside wrappers") {
  for (const Strings& parts : std::vector<Strings>{{"Train", "Test"},
                                                   {"training_set", "test_set"},
                                                   {"seg_train/seg_train", "seg_test/seg_test"},
                                                   {"archive/data/TRAIN", "archive/data/Testing"},
                                                   {"trainset", "testset"}}) {
    INFO(parts[0]);
    const Album album(in_each(parts));
    const data::Source source = data::open(album.path);
    CHECK(source.classes == pets);
    CHECK(numbers_of(source.train) == std::vector{0, 1, 1});
    CHECK(std::filesystem::path(source.test.origin) == album.path / parts[1]);
  }
  const data::Source three =
      data::open(Album(in_each({"train", "train_small", "Validation", "Test"})).path, {.skip_damaged = true});
  CHECK(says(three, "2           2           2  dog"));
  CHECK(says(three, "train_small (3 files)"));
  CHECK(data::open(Album(in_each({"training", "validation"})).path).validation.names.size() == 3);
  CHECK(data::open(Album(in_each({"download/Pet Images"})).path).classes == pets);
  CHECK(data::open(Album(in_each(pets, {"train/1.png", "test/1.png"})).path).test.names.size() == 2);
  const data::Source beside = data::open(Album(in_each({".", "test"})).path);
  CHECK(beside.train.names.size() == 3);
  CHECK(beside.test.names.size() == 3);
  CHECK(data::open(Album({"train/cat/1.png", "dev_kit/a/1.png", "dev_kit/b/1.png"}).path).validation.names.empty());
  CHECK(data::open(Album(in_each({"blood_test"})).path).train.names.size() == 3);
  CHECK(data::open(Album({"car/1.png", "train/1.png"}).path).classes == Strings{"car", "train"});
  CHECK(data::open(Album(in_each({"0", "1", "2", "10"}, {"a.png"})).path).classes == Strings{"0", "1", "10", "2"});
  CHECK_ERROR(data::open(Album(in_each({"train_a", "train_b", "test"})).path), "'train_a' and 'train_b'", "`ignore`");
  CHECK_ERROR(data::open(Album({"train/cat/1.png", "test/cat/1.png", "test/eel/1.png"}).path), "'eel' is none");
}

TEST_CASE("folders that hold the same folders are no classes, unless that is said") {
  const Album album(in_each({"day", "night"}));
  CHECK_ERROR(data::open(album.path), "day, night hold the same folders, cat, dog", "`label`");
  CHECK(data::open(album.path, {.label = "first"}).classes == Strings{"day", "night"});
  const data::Source inner = data::open(album.path, {.label = "last"});
  CHECK(numbers_of(inner.train) == std::vector{0, 1, 1, 0, 1, 1});
  CHECK(numbers_of(data::open(album.path, as_trained_on(inner)).train) == numbers_of(inner.train));
  for (const Strings& paths : std::vector<Strings>{
           {"train/cat.0.jpg", "train/dog.0.jpg", "test1/1.jpg"}, {"train/cat.0.jpg"}, {"cat.0.jpg", "dog.0.jpg"}})
    CHECK_ERROR(data::open(Album(paths).path), "folder for each class", "table of their names");
  const Album in_parts(in_each({"train/day", "train/night", "test/day"}));
  CHECK_ERROR(data::open(in_parts.path), "hold the same folders");
  CHECK(data::open(in_parts.path, {.label = "last"}).classes == pets);
  CHECK(data::open(in_parts.path, {.label = "first"}).test.names.size() == 3);
  CHECK(data::open(Album(in_each({".", "cell_images"})).path).classes == pets);
  CHECK(data::open(Album(in_each({"train", "train/train"})).path).classes == pets);
  CHECK_ERROR(data::open(Album({"Data/cat/1.png", "Data/dog/1.png", "Samples/1.png"}).path),
              "do not look like classes");
  // A run of tarn 0.1 may have such classes.
  CHECK(data::open(Album(in_each({"Train", "Test"})).path, {.classes = {"Test", "Train"}}).train.names.size() == 6);
}

TEST_CASE("a part without labels is left out, and said to be") {
  for (const char* unlabelled : {"test/unknown/1.png", "test/1.png", "test/test/1.png"}) {
    const Album album({"train/cat/1.png", "train/dog/1.png", unlabelled});
    const data::Source source = data::open(album.path);
    CHECK(source.test.examples == nullptr);
    CHECK(says(source, "which has no labels"));
  }
}

TEST_CASE("images may have their labels in a table") {
  for (const char* table : {"file,label\n1.png,dog\n2.png,cat\n", "1.png,dog\n2.png,cat\n", "breed;id\ndog;1\ncat;2\n",
                            ",image_id,label\n2,1,dog\n1,2,cat\n",
                            "path,width,class\nC:\\me\\images\\1.png,14,dog\n./images/2.png,14,cat\n"}) {
    INFO(table);
    const Album album(in_each({"images"}, {"1.png", "2.png", "3.png"}));
    album.put("labels.csv", table);
    const data::Source source = data::open(album.path);
    CHECK(source.classes == pets);
    CHECK(numbers_of(source.train) == std::vector{1, 0});
    CHECK(source.train.names[0].ends_with("1.png"));
    CHECK(says(source, "1 image with no class: " + native("images/3.png")));
  }
  const Album album(in_each({"train", "test"}, {"1.png", "2.png"}));
  album.put("train.csv", "image,kind\n1.png,dog\n2.png,cat\n");
  album.put("test.csv", "image\n1.png\n2.png\n");
  album.put("sample_submission.csv", "image,kind\n1.png,cat\n2.png,cat\n");
  CHECK(data::open(album.path).train.names[1] == (album.path / "train" / "2.png").string());
  CHECK(says(data::open(album.path), "test.csv (files named in column 'image'), which has no labels"));
  CHECK(data::open(album.path / "train.csv").classes == pets);
  album.put("train.csv", "image,kind,age\n1.png,dog,1\n9.png,cat,2\n");
  CHECK_ERROR(data::open(album.path), "which column", "`label`");
  CHECK_ERROR(data::check_images(data::open(album.path, {.label = "kind"})), "9.png: cannot open");
  album.put("train.csv", "image,kind\n1.png,dog\n1.png,cat\n");
  CHECK_ERROR(data::open(album.path), "line 3", "needs one line");

  const Album signs({"train/cat/a.png", "train/dog/b.png", "val/images/007.png"});
  signs.put("val/val_annotations.txt", "007.png\tdog\t0\t32\n");
  CHECK(numbers_of(data::open(signs.path).validation) == std::vector{1});

  const Album both({"cat/1.png", "dog/2.png"});
  both.put("about.csv", "file,kind\n1.png,cat\n2.png,dog\n");
  CHECK(says(data::open(both.path), "1 table beside this data"));
  both.put("about.csv", "file,mood\n1.png,glad\n2.png,sad\n");
  CHECK_ERROR(data::open(both.path), "could be the folders", "`label`", "`ignore`");
  CHECK(data::open(both.path, {.label = "mood"}).classes == Strings{"glad", "sad"});
  CHECK(data::open(both.path, {.ignore = {"about.csv"}}).classes == pets);
}

TEST_CASE("all damaged images are listed at once, and can be skipped") {
  const Album album(in_each({"."}));
  album.put("cat/0.jpg", core::read_file(sample_files / "grey.jpg").substr(0, 340));
  album.put("dog/10.jpg", "");
  album.put("dog/3.jpg", "<html>");
#ifndef _WIN32  // It has no pipes in folders.
  REQUIRE(mkfifo((album.path / "cat/pipe.png").c_str(), 0600) == 0);
  CHECK(says(data::open(album.path, {.skip_damaged = true}), "1 special file"));
#endif
  CHECK_ERROR(data::check_images(data::open(album.path)), "3 examples", "`skip_damaged`", native("cat/0.jpg"), "10.jpg",
              native("dog/3.jpg"));
  nn::Sequential model(nn::Flatten(), nn::Linear(420, 2));
  CHECK_THROWS_AS(nn::fit(model, data::open(album.path), {.quiet = true}), data::DamagedFiles);
  const data::Source rest = data::open(album.path, {.skip_damaged = true});
  CHECK(rest.damaged.size() == 3);
  CHECK(numbers_of(rest.train) == std::vector{0, 1, 1});
  CHECK(rest.train.names[2].ends_with(native("dog/2.png")));
  CHECK(joined(data::doubts_about(rest)).find("all alike") != std::string::npos);
}

TEST_CASE("an image of 16 bits keeps its depth, but not for a model of tarn 0.1") {
  const Album album({"a/1.png"});
  album.put("b/dim.png", core::read_file(sample_files / "dim.png"));
  const Tensor stored = arange(14) + 10 * arange(10).unsqueeze(1);
  const data::Source source = data::open(album.path, {.shape = {1, 10, 14}});
  CHECK_CLOSE(all_of(source.train).input[1][0], stored / 257.0, 1e-6);
  const data::Conventions old =
      nn::Checkpoint::load(sample_files / "checkpoint-v1.safetensors").open_options().conventions;
  CHECK_CLOSE(all_of(data::open(album.path, {.shape = {1, 10, 14}, .conventions = old}).train).input[1][0],
              zeros({10, 14}), 0);
}

#ifdef TARN_HAS_TIFF
TEST_CASE("each band of a TIFF is a channel, but not for a model that was trained on the first of two") {
  const TemporaryFolder folder;
  for (const char* name : {"a/1.tif", "b/1.tif"}) folder.put(name, core::read_file(sample_files / "bands-2.tif"));
  CHECK_CLOSE(all_of(data::open(folder.path).train).input[1], arange(12).reshape({2, 2, 3}), 0);
  CHECK_ERROR(data::check_images(data::open(folder.path, {.shape = {1, 2, 3}})), "2 bands");
  const data::Conventions old = nn::Checkpoint::load(sample_files / "checkpoint-v1.safetensors").conventions;
  CHECK_CLOSE(all_of(data::open(folder.path, {.shape = {1, 2, 3}, .conventions = old}).train).input[1],
              arange(6).reshape({1, 2, 3}), 0);
}
#endif

TEST_CASE("a sheet has a row of examples for each class") {
  const Album album(in_each({"."}));
  const Tensor sheet = data::example_sheet(data::open(album.path));
  const Tensor tile =
      interpolate(load_image(sample_files / "rgb.png").to(float32).unsqueeze(0), {.scale_factor = 5})[0];
  CHECK(sheet.shape() == Shape{3, 2 * 52 + 2, 10 * 72 + 2});
  CHECK_CLOSE(sheet.slice(1, 54, 104).slice(2, 74, 144), tile, 0);
  CHECK_CLOSE(sheet.slice(1, 2, 52).slice(2, 74, 144), full({3, 50, 70}, 128), 0);
}
#else
TEST_CASE("a build without an image library lists the images that it cannot read") {
  const TemporaryFolder folder;
  for (const std::string name : {"rgb.png", "grey.jpg"})
    folder.put(name + '/' + name, core::read_file(sample_files / name));
  CHECK_ERROR(data::check_images(data::open(folder.path)), "this build");
}
#endif
