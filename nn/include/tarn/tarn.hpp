// All of tarn, but for <tarn/xtensor.hpp>, which is slow to compile.
#pragma once

#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/conv.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/files.hpp>
#include <tarn/autograd/gradcheck.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/losses.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/norm.hpp>
#include <tarn/autograd/pooling.hpp>
#include <tarn/autograd/profile.hpp>
#include <tarn/autograd/tape.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/core/simd.hpp>
#include <tarn/data/loader.hpp>
#include <tarn/nn/containers.hpp>
#include <tarn/nn/conv.hpp>
#include <tarn/nn/init.hpp>
#include <tarn/nn/json.hpp>
#include <tarn/nn/layers.hpp>
#include <tarn/nn/norm.hpp>
#include <tarn/nn/pooling.hpp>
#include <tarn/optim/methods.hpp>
#include <tarn/optim/schedules.hpp>
