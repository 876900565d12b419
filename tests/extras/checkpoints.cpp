#include <tarn/core/file.hpp>

#ifndef _WIN32
#include <sys/resource.h>
#include <csignal>
#endif

#include "support.hpp"

TEST_CASE("a checkpoint of format version 1 opens whole") {
  const nn::Checkpoint checkpoint = nn::Checkpoint::parse(core::read_file(sample_files / "checkpoint-v1.safetensors"));
  CHECK(checkpoint.classes == std::vector<std::string>{"low", "größer"});
  CHECK(checkpoint.columns == std::vector<std::string>{"a", "b"});
  CHECK(checkpoint.input_shape == Shape{2});
  // ((5, 8) - (1, 2)) / (2, 3), times ((1, 2), (3, 4)), plus (0.5, -0.5).
  CHECK_CLOSE(checkpoint.build()->forward(checkpoint.normalization(tensor({{5, 8}}))), tensor({{6.5, 13.5}}), 0);
  REQUIRE(checkpoint.training.has_value());
  CHECK(checkpoint.training->step == 12);
  CHECK(checkpoint.training->random.seed == 18446744073709551615U);
  CHECK(checkpoint.training->random.position == 34);
  CHECK(checkpoint.training->notes == "notes");
  CHECK_CLOSE(checkpoint.training->optimizer.at("1.momentum_buffer"), tensor({7, 8}), 0);
}

TEST_CASE("a checkpoint that is not whole or not known is refused") {
  const TemporaryFolder folder;
  const auto with = [&](const std::string& key, const std::string& value) {
    Metadata metadata;
    const TensorMap tensors = load_safetensors(sample_files / "checkpoint-v1.safetensors", &metadata);
    metadata[key] = value;
    save_safetensors(folder.path / "changed", tensors, metadata);
    return nn::Checkpoint::load(folder.path / "changed");
  };
  CHECK_ERROR(with("tarn.format_version", "2"), "changed", "version 2", "lacks its ONNX graph");
  CHECK_ERROR(with("tarn.format_version", "3"), "changed", "lacks its tarn.labels");
  CHECK_ERROR(with("tarn.format_version", "4"), "changed", "version 4", "upgrade");
  CHECK_ERROR(with("tarn.more_input_shapes", "[2]"), "changed", "tarn.more_input_shapes");
  CHECK_ERROR(with("tarn.classes", "[1]"), "changed", "tarn.classes");
  CHECK_ERROR(with("tarn.normalization", R"({"mean": []})"), "changed", "tarn.normalization lacks the key \"std\"");
  CHECK_ERROR(with("tarn.normalization", R"({"mean": "x", "std": []})"), "\"mean\" holds \"x\"");
  CHECK_ERROR(with("tarn.conventions", "[]"), "tarn.conventions lacks the key \"label\"");
  CHECK_ERROR(with("tarn.training", R"({"step": 1})"), "tarn.training lacks the key \"random_seed\"");
  CHECK_ERROR(with("tarn.batch_size", "2.5"), "tarn.batch_size holds 2.5", "whole number");
  CHECK_ERROR(with("tarn.input_shape", "[-1]"), "changed", "tarn.input_shape");
  CHECK_ERROR(with("tarn.model", R"({"type": "ReLU"})").build(), "unexpected: bias, weight");
  CHECK_ERROR(nn::Checkpoint::load(sample_files / "dtypes.safetensors"), "dtypes.safetensors", "not a tarn checkpoint");
}

TEST_CASE("a checkpoint keeps how its data was read") {
  const TemporaryFolder folder;
  nn::Checkpoint checkpoint = nn::Checkpoint::load(sample_files / "checkpoint-v1.safetensors");
  checkpoint.conventions = {.decimal_marks = ","};
  checkpoint.save(folder.path / "best");
  const data::Conventions kept = nn::Checkpoint::load(folder.path / "best").open_options().conventions;
  CHECK(kept.keep_bands);
  CHECK(kept.decimal_marks == ",");
}

#ifndef _WIN32  // It has no limit on the size of files.
TEST_CASE("a full disk leaves the old checkpoint whole") {
  const TemporaryFolder folder;
  nn::Checkpoint checkpoint = nn::Checkpoint::load(sample_files / "checkpoint-v1.safetensors");
  checkpoint.save(folder.path / "last");
  const std::string before = core::read_file(folder.path / "last");
  checkpoint.weights["weight"] = zeros({1000, 1000});
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{100'000, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  const std::string wrong = wrong_error([&] { checkpoint.save(folder.path / "last"); }, {"last: cannot write"});
  setrlimit(RLIMIT_FSIZE, &usual);
  CHECK(wrong == fine);
  CHECK(core::read_file(folder.path / "last") == before);
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path), {}) == 1);
}
#endif
