// What the exercises' checks share. `./run exercise NAME` builds one check with main.cpp, and runs it.
#pragma once

#include <tarn/tarn.hpp>

#include <iostream>

namespace nn = tarn::nn;
using tarn::Index;
using tarn::Tensor;

inline std::map<std::string, void (*)()> exercises;
inline int failures = 0;

/// Starts the check of the exercise whose code is in that namespace.
#define TARN_EXERCISE(name)                                          \
  namespace name {                                                   \
  void run_check();                                                  \
  const bool is_listed = exercises.emplace(#name, run_check).second; \
  }                                                                  \
  void name::run_check()

inline void expect(bool ok, const std::string& claim, const std::string& hint = "") {
  std::cout << (ok ? "ok      " : "not yet ") << claim << '\n';
  if (!ok && !hint.empty()) std::cout << "Hint: " << hint << '\n';
  failures += ok ? 0 : 1;
}

inline void expect_close(const Tensor& got, const Tensor& wanted, const std::string& claim,
                         const std::string& hint = "") {
  const bool ok = got.defined() && got.shape() == wanted.shape() && tarn::allclose(got, wanted, 1e-4, 1e-5);
  expect(ok, claim, hint);
  if (ok) return;
  std::cout << "it gives\n" << got << "\nbut should give\n" << wanted << '\n';
  if (got.defined() && got.shape() != wanted.shape())
    std::cout << "so its shape is " << got.shape() << ", and should be " << wanted.shape() << '\n';
}
