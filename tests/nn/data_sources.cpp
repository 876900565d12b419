#include <tarn/core/file.hpp>

#include "support.hpp"

using namespace std::string_literals;

namespace {

using Strings = std::vector<std::string>;

data::Example all_of(const data::Part& part) { return data::Loader(part.examples, {.batch_size = 1000}).batch(0); }
std::vector<int> labels_of(const data::Part& part) { return all_of(part).target.to_vector<int>(); }

data::Source open_csv(const std::string& contents, const data::OpenOptions& options = {}) {
  const TemporaryFolder folder;
  return data::open(folder.put("table.csv", contents), options);
}

const std::string idx_images =
    "\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02"
    "abcd"s;
const std::string idx_labels = "\0\0\x08\x01\0\0\0\x02\x02\x01"s;

}  // namespace

TEST_CASE("IDX folders are found under all their names") {
  for (const char* pattern : {"%-idx3-ubyte", "%.idx3-ubyte", "emnist-balanced-%-idx3-ubyte", "raw/%-idx3-ubyte",
                              "MNIST/raw/%-idx3-ubyte.gz", "%-idx3-ubyte/%-idx3-ubyte"}) {
    INFO(pattern);
    const TemporaryFolder folder;
    for (const std::string& file : Strings{"train-images", "train-labels", "t10k-images", "test-labels"}) {
      std::string name = pattern;
      while (name.find('%') != std::string::npos) name.replace(name.find('%'), 1, file);
      folder.put(name, file.ends_with("images") ? idx_images : idx_labels);
    }
    const data::Source source = data::open(folder.path);
    CHECK(source.classes == Strings{"1", "2"});  // As EMNIST's letters, they start at 1.
    CHECK(labels_of(source.test) == std::vector{1, 0});
    CHECK_CLOSE(all_of(source.train).input, tensor({97, 98, 99, 100}).reshape({2, 1, 1, 2}), 0);
  }
  const TemporaryFolder qmnist;
  qmnist.put("qmnist-train-images-idx3-ubyte", idx_images);
  CHECK_ERROR(data::open(qmnist.path), "train-labels-idx1-ubyte");
  CHECK(data::open(qmnist.path, {.labelled = false}).train.examples->size() == 2);
  qmnist.put("qmnist-train-labels-idx2-int",
             "\0\0\x0C\x02\0\0\0\x02\0\0\0\x08\0\0\0\x03"s + std::string(28, 1) + std::string(32, 0));
  CHECK(labels_of(data::open(qmnist.path).train) == std::vector{3, 0});
  qmnist.put("other-train-images-idx3-ubyte", idx_images);
  CHECK_ERROR(data::open(qmnist.path), "several data sets");
}

TEST_CASE("CIFAR's binary version is read, and its Python version named") {
  const std::string planes = std::string(1024, 'r') + std::string(1024, 'g') + std::string(1024, 'b');
  const TemporaryFolder ten;
  ten.put("cifar-10-batches-bin/data_batch_1.bin", '\1' + planes);
  ten.put("cifar-10-batches-bin/data_batch_2.bin", '\0' + planes);
  ten.put("cifar-10-batches-bin/batches.meta.txt", "ship\ncat\n\n");
  const data::Source source = data::open(ten.path);
  CHECK(source.classes[1] == "cat");
  CHECK(labels_of(source.train) == std::vector{1, 0});
  CHECK(all_of(source.train).input.at<char>({1, 1, 31, 0}) == 'g');
  CHECK_ERROR(data::open(ten.path, {.shape = {3, 64, 64}}), "(3, 32, 32)", "(3, 64, 64)");
  const TemporaryFolder hundred;
  hundred.put("train.bin", "\x04\x63" + planes);
  CHECK(labels_of(data::open(hundred.path).train) == std::vector{99});
  hundred.put("test.bin", planes);
  CHECK_ERROR(data::open(hundred.path), "test.bin", "cut off");
  const TemporaryFolder python;
  python.put("data_batch_1", "\x80\x02");
  CHECK_ERROR(data::open(python.path), "binary version");
}

TEST_CASE("NumPy data is found by its keys") {
  const data::Source keras = data::open(sample_files / "keras.npz");
  CHECK(all_of(keras.test).input.shape() == Shape{2, 1, 5, 6});
  CHECK(labels_of(keras.train) == std::vector{1, 0, 2, 1});
  const data::Source medical = data::open(sample_files / "medmnist.npz");
  CHECK(all_of(medical.train).input.at<int>({0, 2, 1, 0}) == 20);
  CHECK(labels_of(medical.validation) == std::vector{1});
  CHECK_ERROR(data::open(sample_files / "volumes.npz"), "volumes.npz", "(5, 6, 7)", "--channels");
  CHECK(all_of(data::open(sample_files / "volumes.npz", {.channels = data::Channels::none}).train).input.shape() ==
        Shape{2, 1, 5, 6, 7});
  CHECK_ERROR(data::open(sample_files / "zip64.npz"), "x_train", "a, b");
  const TemporaryFolder folder;
  save_npy(folder.path / "X.npy", tensor({{1.0, 2.0}, {3.0, 4.0}}));
  save_npy(folder.path / "y.npy", tensor({{0, 1}, {1, 0}}));
  CHECK(labels_of(data::open(folder.path).train) == std::vector{1, 0});
  CHECK(labels_of(data::open(folder.path / "X.npy", {.label = (folder.path / "y.npy").string()}).train) ==
        std::vector{1, 0});
  save_npy(folder.path / "X.npy", tensor({{1.0, 2.0}, {3.0, not_a_number}}));
  CHECK_ERROR(data::open(folder.path), "example 1", "NaN");
}

TEST_CASE("one table reads the same however it was saved") {
  for (const char* contents :
       {"1.5,2,7\n-3,4.25,5\n", "7,1.5,2\n5.0,-3,4.25", "a,label,b\n1.5,7,2\n-3,5,4.25\n",
        "\357\273\277class,a,b\r\n7,1.5,2\r\n\r\n,,\r\n5,-3,4.25\r\n",
        "\"a,x\",\"b \"\"y\"\"\",c\n\"1.5\", 2 ,\"7\"\n-3,+4.25,5\n", "a;b;c\n1,5;2;7\n-3;4,25;5\n",
        "1.5\t2\t7\r-3\t425e-2\t5\r", "Measurements, 2024\n\na,b,c,,\n1.5,2,7,,\n-3,4.25,5,,\n",
        "My title;;\na;b;c\n1,5;2;7\n-3;4,25;5\n", ",a,b,c\n0,1.5,2,7\n1,-3,4.25,5\n",
        "Unnamed: 0,0,1,label\n0,1.5,2,7\n1,-3,4.25,5\n"}) {
    INFO(contents);
    const data::Source source = open_csv(contents);
    const data::Example all = all_of(source.train);
    CHECK_CLOSE(all.input, tensor({{1.5, 2.0}, {-3.0, 4.25}}), 0);
    CHECK(source.classes[all.target.at<int>({0})] == "7");
    CHECK(source.classes[all.target.at<int>({1})] == "5");
  }
}

TEST_CASE("CSV labels are text, named or absent") {
  const data::Source pets = open_csv("x,y,kind\n1,2,dog\n3,4,\"cat, big\"\n");
  CHECK(pets.classes == Strings{"cat, big", "dog"});
  CHECK(labels_of(pets.train) == std::vector{1, 0});
  CHECK(labels_of(open_csv("x,k,y\n1,1,2\n3,0,4\n", {.label = "k"}).train) == std::vector{1, 0});
  for (const char* contents : {"1,2\n", "y,x\n2,1\n", "1,2,dog\n"}) {
    const data::Source source = open_csv(contents, {.shape = {2}, .columns = pets.columns, .labelled = false});
    CHECK(all_of(source.train).input.to_vector<int>() == std::vector{1, 2});
  }
  CHECK(labels_of(
            open_csv("x,y,kind,note\n1,2,dog,checked\n", {.classes = pets.classes, .columns = pets.columns}).train) ==
        std::vector{1});
  CHECK_ERROR(open_csv("1,2,eel\n", {.classes = pets.classes}), "'eel'", "dog");
}

TEST_CASE("a CSV that is ambiguous or damaged says where") {
  CHECK_ERROR(open_csv("a,b,label\n1,2,x\n\n3,oops,y\n"), "table.csv: line 4, column 2 (b)", "'oops'");
  CHECK_ERROR(open_csv("1.5,oops,x\n3,4,y\n"), "line 1, column 2");
  CHECK_ERROR(open_csv("a,b,label\n1,,x\n"), "line 2, column 2", "empty");
  CHECK_ERROR(open_csv("a,b,label\n1,2,x\n3,y\n"), "line 3 has 2 cells");
  CHECK_ERROR(open_csv("a;b;label\n1,5;1.234;x\n"), "line 2, column 2", "decimal mark");
  CHECK_ERROR(open_csv("a,label\n1,0.5\n"), "0.5 is not a class");
  CHECK_ERROR(open_csv("a,label\n1,\"x\n"), "line 2", "never closed");
  CHECK_ERROR(open_csv("0,5,1\n1,6,0\n"), "--label");
  CHECK_ERROR(open_csv("a,b\n1,2\n", {.label = "c"}), "'c'", "a, b");
  CHECK_ERROR(open_csv(""), "empty");
}

#if defined(TARN_HAS_PNG) && defined(TARN_HAS_JPEG)
TEST_CASE("an image folder has a class for each folder") {
  const TemporaryFolder folder;
  const auto copy = [&](const char* from, const char* to) { folder.put(to, core::read_file(sample_files / from)); };
  copy("grey.jpg", "ant/A.JPG");
  copy("noise.png", "Zebra/deeper/really-a-png.jpg");
  copy("rgb.png", "été/图.png");
  for (const char* junk :
       {"ant/._A.JPG", "ant/Thumbs.db", "ant/notes.txt", ".git/a.png", "__MACOSX/ant/a.png", "README"})
    folder.put(junk, "junk");
  const data::Source source = data::open(folder.path);
  CHECK(source.classes == Strings{"Zebra", "ant", "été"});
  CHECK(labels_of(source.train) == std::vector{0, 1, 2});
  CHECK(source.train.examples->get(1).input.dtype() == uint8);
  CHECK_CLOSE(source.train.examples->get(1).input, load_image(sample_files / "grey.jpg", {3, 64}), 0);
  copy("picture.webp", "ant/b.png");
  CHECK_ERROR(data::open(folder.path), "b.png", "WebP");

  copy("grey.jpg", "split/train/a/1.jpg");
  copy("grey.jpg", "split/train/b/1.jpg");
  copy("grey.jpg", "split/val/b/1.jpg");
  const data::Source split = data::open(folder.path / "split");
  CHECK(labels_of(split.validation) == std::vector{1});
  CHECK(all_of(split.train).input.shape() == Shape{2, 1, 10, 14});
}
#endif

TEST_CASE("a split is seeded, and augmentation shifts and mirrors") {
  const auto whole =
      std::make_shared<data::TensorDataset>(tensor({1, 2, 3}).to(uint8).expand({200, 1, 1, 3}), arange(200));
  const auto [rest, held_out] = data::random_split(whole, 0.25, 3);
  const auto targets = [](const data::Subset& subset) {
    return data::Loader(subset, {.batch_size = 200}).batch(0).target;
  };
  CHECK(held_out.size() == 50);
  CHECK_CLOSE(topk(cat({targets(rest), targets(held_out)}), 200, 0, false).values, arange(200), 0);
  CHECK(allclose(targets(data::random_split(whole, 0.25, 3).second), targets(held_out)));
  CHECK(!allclose(targets(data::random_split(whole, 0.25, 4).second), targets(held_out)));

  const Tensor batch = data::Loader(whole, {.batch_size = 200, .crop_padding = 1, .flip = true}).batch(0).input;
  std::map<int, int> seen;
  for (const int digits : (batch * tensor({100, 10, 1})).sum(-1).to_vector<int>()) ++seen[digits];
  CHECK(seen.size() == 7);
  for (const int digits : {0, 12, 123, 230, 32, 321, 210}) CHECK(seen.contains(digits));
}
