#pragma once

#include <fstream>
#include <iostream>

#include "support.hpp"

/// Points whose class is the largest of their three coordinates.
inline data::TensorDataset largest_of_three(Index count) {
  const Tensor points = randn({count, 3});
  return data::TensorDataset(points, points.argmax(1));
}

inline nn::Sequential noisy_perceptron() {
  manual_seed(11);
  return nn::Sequential(nn::Linear(3, 16), nn::BatchNorm1d(16), nn::ReLU(), nn::Dropout(0.2), nn::Linear(16, 3));
}

/// Of class 1. It is NaN if that is neither present nor guessed.
inline Tensor f1_score(const Tensor& logits, const Tensor& labels) {
  const Tensor guessed = logits.argmax(1) == 1;
  const Tensor present = labels == 1;
  return 2 * (guessed & present).sum().to(float64) / (guessed.sum() + present.sum());
}

inline std::string contents(const std::filesystem::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void check_same_weights(const TensorMap& got, const TensorMap& expected, double tolerance = 0) {
  REQUIRE(got.size() == expected.size());
  for (const auto& [key, value] : expected) CHECK_SUMS(got.at(key), value, tolerance);
}

/// What `work` prints on stderr.
inline std::string warnings_of(const std::function<void()>& work) {
  std::ostringstream printed;
  const core::Finally put_back([usual = std::cerr.rdbuf(printed.rdbuf())] { std::cerr.rdbuf(usual); });
  work();
  return printed.str();
}
