// All of tarn::extras: file formats, the readers of data sets, the trainer, ONNX and C.
#pragma once

#include <tarn/autograd/files.hpp>
#include <tarn/autograd/images.hpp>
#include <tarn/autograd/sounds.hpp>
#include <tarn/data/open.hpp>
#include <tarn/nn/c_export.hpp>
#include <tarn/nn/checkpoint.hpp>
#include <tarn/nn/fit.hpp>
#include <tarn/nn/metrics.hpp>
#include <tarn/nn/onnx.hpp>
#include <tarn/nn/predictor.hpp>
#include <tarn/nn/pretrained.hpp>
#include <tarn/nn/trials.hpp>
