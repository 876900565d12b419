// A cv::Mat goes to a Predictor as it is. This also times that beside OpenCV's own resizing.
// Usage: opencv_frames RUN, where RUN is a run's folder, a checkpoint or an .onnx file.
#if __has_include(<opencv2/imgproc.hpp>)
#include <tarn/tarn.hpp>

#include <chrono>
#include <iostream>
#include <opencv2/imgproc.hpp>

namespace {

tarn::Frame frame_of(const cv::Mat& bgr) {
  return {bgr.data, bgr.cols, bgr.rows, tarn::PixelFormat::bgr, static_cast<tarn::Index>(bgr.step)};
}

double milliseconds(const std::function<void()>& work) {
  constexpr int calls = 50;
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / calls;
}

void time_both(const tarn::nn::Predictor& predictor, const cv::Mat& camera) {
  const tarn::Shape& shape = predictor.about().input_shape;
  const cv::Size size(static_cast<int>(shape[2]), static_cast<int>(shape[1]));
  tarn::Tensor batch;
  cv::Mat small, converted;
  cv::setNumThreads(tarn::num_threads());
  std::vector<double> own, theirs;
  for (int round = 0; round < 9; ++round) {
    own.push_back(milliseconds([&] { predictor.prepare(frame_of(camera), batch); }));
    theirs.push_back(milliseconds([&] {
      cv::resize(camera, small, size, 0, 0, cv::INTER_AREA);
      cv::cvtColor(small, converted, shape[0] == 1 ? cv::COLOR_BGR2GRAY : cv::COLOR_BGR2RGB);
    }));
  }
  std::ranges::sort(own);
  std::ranges::sort(theirs);
  std::cout << "to " << shape << ": tarn " << own[4] << " ms, OpenCV " << theirs[4] << " ms\n";
}

}  // namespace

int main(int argc, char** argv) try {
  tarn::check(argc == 2, "usage: opencv_frames RUN");
  cv::Mat camera(1080, 1920, CV_8UC3);  // In an application, it comes from a cv::VideoCapture.
  cv::randu(camera, 0, 256);

  const tarn::nn::Predictor predictor(argv[1]);
  const tarn::NamedValue best = predictor.predict(frame_of(camera))[0];
  std::cout << best.name << ' ' << best.value << '\n';

  time_both(predictor, camera);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
#endif
