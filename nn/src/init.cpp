#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/nn/init.hpp>

namespace tarn::nn::init {

Tensor uniform_(const Tensor& tensor, double low, double high) {
  check(low <= high, "uniform_: needs low <= high, got ", low, " and ", high);
  tensor.detach().copy_(rand(tensor.shape(), tensor.dtype()) * (high - low) + low);
  return tensor;
}

}  // namespace tarn::nn::init
