// Needs 5 GB of memory, so only `./run check` runs it.
#include "support.hpp"

TEST_CASE("pooling is right on more than 2^31 bytes", "[.]") {
  const Index side = 46'344;  // A multiple of 8 and 3, whose square is past 2^31.
  const Tensor x = full({1, 1, side, side}, 1, uint8);
  const Index corner = (side - 2) * side + side - 3;
  REQUIRE(corner > Index{1} << 31);
  x.flatten().select(0, corner).copy_(200);
  x.flatten().select(0, 5).copy_(100);

  const ValuesAndIndices pooled = max_pool2d_with_indices(x, 8);
  CHECK(pooled.values.at<int>({0, 0, -1, -1}) == 200);
  CHECK(pooled.indices.at<Index>({0, 0, -1, -1}) == corner);
  CHECK(pooled.indices.at<Index>({0, 0, -1, -2}) == (side - 8) * side + side - 16);
  CHECK(pooled.values.to(int64).sum().item<Index>() == side * side / 64 + 199 + 99);
  CHECK(adaptive_max_pool1d_with_indices(x.flatten(2), 3).indices.to_vector<Index>() ==
        std::vector{Index{5}, side * side / 3, corner});

  const Tensor back = max_unpool2d(pooled.values, pooled.indices, 8).flatten();
  CHECK(back.at<int>({corner}) == 200);

  CHECK(back.slice(0, corner - 8 * side, side * side).to(int64).sum().item<Index>() == side / 8 + 199);
}
