#include <tarn/core/file.hpp>

#include "data_support.hpp"

using namespace std::string_literals;

namespace {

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
    CHECK(numbers_of(source.test) == std::vector{1, 0});
    CHECK_CLOSE(all_of(source.train).input, tensor({97, 98, 99, 100}).reshape({2, 1, 1, 2}), 0);
  }
  const TemporaryFolder qmnist;
  qmnist.put("qmnist-train-images-idx3-ubyte", idx_images);
  CHECK_ERROR(data::open(qmnist.path), "train-labels-idx1-ubyte");
  CHECK(data::open(qmnist.path, {.labelled = false}).train.examples->size() == 2);
  qmnist.put("qmnist-train-labels-idx2-int",
             "\0\0\x0C\x02\0\0\0\x02\0\0\0\x08\0\0\0\x03"s + std::string(28, 1) + std::string(32, 0));
  CHECK(numbers_of(data::open(qmnist.path).train) == std::vector{3, 0});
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
  CHECK(numbers_of(source.train) == std::vector{1, 0});
  CHECK(all_of(source.train).input.at<char>({1, 1, 31, 0}) == 'g');
  CHECK_ERROR(data::open(ten.path, {.shape = {3, 64, 64}}), "(3, 32, 32)", "(3, 64, 64)");
  const TemporaryFolder hundred;
  hundred.put("train.bin", "\x04\x63" + planes);
  CHECK(numbers_of(data::open(hundred.path).train) == std::vector{99});
  hundred.put("test.bin", planes);
  CHECK_ERROR(data::open(hundred.path), "test.bin", "cut off");
  const TemporaryFolder python;
  python.put("data_batch_1", "\x80\x02");
  CHECK_ERROR(data::open(python.path), "binary version");
}

TEST_CASE("NumPy data is found by its keys") {
  const data::Source keras = data::open(sample_files / "keras.npz");
  CHECK(all_of(keras.test).input.shape() == Shape{2, 1, 5, 6});
  CHECK(numbers_of(keras.train) == std::vector{1, 0, 2, 1});
  const data::Source medical = data::open(sample_files / "medmnist.npz");
  CHECK(all_of(medical.train).input.at<int>({0, 2, 1, 0}) == 20);
  CHECK(numbers_of(medical.validation) == std::vector{1});
  CHECK_ERROR(data::open(sample_files / "volumes.npz"), "volumes.npz", "(5, 6, 7)", "`channels`");
  CHECK(all_of(data::open(sample_files / "volumes.npz", {.channels = data::Channels::none}).train).input.shape() ==
        Shape{2, 1, 5, 6, 7});
  CHECK_ERROR(data::open(sample_files / "zip64.npz"), "x_train", "a, b");
  const TemporaryFolder folder;
  save_npy(folder.path / "X.npy", tensor({{1.0, 2.0}, {3.0, 4.0}}));
  save_npy(folder.path / "y.npy", tensor({{0, 1}, {1, 0}}));
  CHECK(numbers_of(data::open(folder.path).train) == std::vector{1, 0});
  CHECK(numbers_of(data::open(folder.path / "X.npy", {.label = (folder.path / "y.npy").string()}).train) ==
        std::vector{1, 0});
  save_npy(folder.path / "X.npy", tensor({{1.0, 2.0}, {3.0, not_a_number}}));
  CHECK_ERROR(data::open(folder.path), "example 1", "NaN");
}

TEST_CASE("NumPy labels may be strings, and files have their usual names") {
  const auto labels_from = [](const char* file) {
    return data::open(sample_files / "rows-x.npy", {.label = (sample_files / file).string()});
  };
  CHECK(labels_from("rows-words.npy").classes == Strings{"winter", "été"});
  CHECK(numbers_of(labels_from("rows-words.npy").train)[0] == 1);
  CHECK(labels_from("rows-bytes.npy").classes == Strings{"cat", "kitten"});

  const std::string x = core::read_file(sample_files / "rows-x.npy");
  const std::string y = core::read_file(sample_files / "rows-y.npy");
  for (const Strings& names : std::vector<Strings>{{"data", "label"},
                                                   {"trainX", "trainY", "testX", "testY"},
                                                   {"xtrain", "ytrain", "xtest", "ytest"},
                                                   {"signals", "labels"},
                                                   {"kmnist-train-imgs", "kmnist-train-labels"},
                                                   {"all/Train/x", "all/Train/y", "all/Test/x", "all/Test/y"}}) {
    INFO(names[0]);
    const TemporaryFolder folder;
    for (std::size_t i = 0; i < names.size(); ++i) folder.put(names[i] + ".npy", i % 2 == 0 ? x : y);
    folder.put("notes/read me.md", "words");
    const data::Source source = data::open(folder.path);
    CHECK_CLOSE(all_of(source.train).input, arange(24).reshape({12, 2}), 0);
    CHECK((source.test.examples != nullptr) == (names.size() == 4));
    CHECK(says(source, "notes (1 file)"));
  }
  const TemporaryFolder two;
  for (const char* name : {"left.npy", "right.npy"}) two.put(name, x);
  two.put("labels.npy", y);
  CHECK_ERROR(data::open(two.path), "'left' and 'right'", "`ignore`");
  CHECK(says(data::open(two.path, {.ignore = {"left.npy"}}), "right and labels"));
  two.put("kinds.npy", core::read_file(sample_files / "rows-bytes.npy"));
  CHECK(data::open(two.path, {.label = "kinds", .ignore = {"left"}}).classes == Strings{"cat", "kitten"});
  CHECK_ERROR(data::open(two.path, {.ignore = {"left.npy", "kinds", "middle"}}), "'middle'", "no such");

  const data::Source unlabelled = data::open(sample_files / "unlabelled-test.npz");
  CHECK(unlabelled.test.examples == nullptr);
  CHECK(says(unlabelled, "x_test in"));
  CHECK(says(unlabelled, "has no labels"));
}

TEST_CASE("an array stays in its file, in its own type and order, until an example is asked for") {
  const data::OpenOptions options{.label = (sample_files / "rows-y.npy").string(), .channels = data::Channels::last};
  CHECK_CLOSE(all_of(data::open(sample_files / "rows-fortran.npy", options).train).input,
              (arange(72) - 36).reshape({12, 2, 3}).transpose(1, 2), 0);
  const TemporaryFolder folder;
  save_npy(folder.path / "x.npy", ones({12, 100'000}));
  const Index before = memory_stats().live_bytes;
  const data::Source source = data::open(folder.path / "x.npy", options);
  CHECK(memory_stats().live_bytes - before < 1000);  // The labels.
#ifdef _WIN32
  CHECK_THROWS(std::filesystem::resize_file(folder.path / "x.npy", 100));
#else
  std::filesystem::resize_file(folder.path / "x.npy", 100);
  CHECK_ERROR(source.train.examples->get(11), "x.npy", "written to");
#endif
}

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
