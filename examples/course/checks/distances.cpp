#include "distances.hpp"

#include "check.hpp"

TARN_EXERCISE(distances) {
  const Tensor a = tarn::tensor({{0.0F, 0.0F}, {3.0F, 4.0F}});
  const Tensor b = tarn::tensor({{0.0F, 1.0F}, {3.0F, 0.0F}, {3.0F, 4.0F}});
  expect_close(squared_distances(a, b), tarn::tensor({{1.0F, 9.0F, 25.0F}, {18.0F, 16.0F, 0.0F}}), "points in a plane");
  const Tensor many = tarn::randn({3, 5});
  expect_close(squared_distances(many, -many), tarn::pow(tarn::cdist(many, -many), 2), "points in five dimensions");
}
