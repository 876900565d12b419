#include "support.hpp"

TEST_CASE("The log-mel front end has torchaudio's values and gradients") {
  const Fixture torchaudio("sounds.safetensors");
  for (const std::string number : {"0", "1", "2"}) {
    INFO(torchaudio.metadata.at(number));
    const auto model = nn::from_json(torchaudio.metadata.at(number));
    const Tensor sounds = torchaudio["sounds"].clone().requires_grad_();
    const Tensor decibels = (*model)(sounds);
    decibels.sum().backward();
    CHECK_SUMS(decibels, torchaudio[number + ".output"], 1e-4);
    CHECK_SUMS(sounds.grad(), torchaudio[number + ".gradient"], 2e-3);
    CHECK_SUMS(nn::compile(*model)(sounds.detach()), torchaudio[number + ".output"], 1e-4);
  }
}

TEST_CASE("A spectrogram has torchaudio's keys, any leading axes, and a gradient that checks") {
  const nn::MelSpectrogram mel({.sample_rate = 100, .n_fft = 8, .n_mels = 2});
  CHECK(mel.state_dict().contains("spectrogram.window"));
  CHECK(mel.state_dict().at("mel_scale.fb").shape() == Shape{5, 2});
  CHECK(mel(zeros({20})).shape() == Shape{2, 6});
  CHECK(gradcheck(mel, randn({2, 12})).ok);
  CHECK_ERROR(mel(zeros({4})), "Spectrogram", "at least 5");
  CHECK_ERROR(nn::Spectrogram({.n_fft = 8, .win_length = 9}), "win_length <= n_fft", "9, 8");
  CHECK_ERROR(nn::MelScale({.f_min = 9000}), "f_min < f_max");
}

TEST_CASE("Masking clears one band of each example, and only in training") {
  manual_seed(0);
  nn::TimeMasking in_time(3);
  const Tensor spectrograms = ones({200, 1, 4, 10});
  const Tensor cleared = 1 - in_time(spectrograms);
  CHECK_CLOSE(cleared.amin(2), cleared.amax(2), 0);
  const Tensor frames = pad(cleared.select(2, 0), {1, 0});
  CHECK(frames.sum(2).min().item<int>() == 0);
  CHECK(frames.sum(2).max().item<int>() == 3);
  CHECK((frames.slice(2, 1, 11) > frames.slice(2, 0, 10)).sum(2).max().item<int>() == 1);  // Where bands begin.
  const Tensor bands = nn::FrequencyMasking(2)(spectrograms);
  CHECK_CLOSE(bands.amin(3), bands.amax(3), 0);
  CHECK(bands.select(3, 0).sum(2).min().item<int>() == 2);
  in_time.eval();
  CHECK_CLOSE(in_time(spectrograms), spectrograms, 0);
}
