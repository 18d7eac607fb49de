// Trains a small CNN to tell four figures apart, saves it, and tests what it has saved.
// Usage: train_cnn [gl|cpu] [INFERENCE_CALLS]

#include <iostream>
#include <random>

#include <lockstep/lockstep.h>

using namespace lockstep;

namespace {

constexpr int side = 12;
constexpr int classes = 4;
constexpr int channels = 12;
const PoolOptions whole_image{.window = {side - 4, side - 4}};

struct Samples {
  Tensor images;
  Tensor labels;
};

/// A plus, a cross, a box or a diamond, anywhere, under noise.
Samples draw_samples(Place place, int count, unsigned seed) {
  std::mt19937 rng(seed);
  std::vector<float> pixels(count * side * side);
  std::vector<std::int32_t> labels(count);
  for (int n = 0; n < count; ++n) {
    labels[n] = static_cast<int>(rng() % classes);
    const auto top = rng() % (side - 4);
    const auto left = rng() % (side - 4);
    for (int i = 0; i < 25; ++i) {
      const int y = std::abs(i / 5 - 2);
      const int x = std::abs(i % 5 - 2);
      const std::array inked{x == 0 || y == 0, x == y, x == 2 || y == 2, x + y == 2};
      pixels[(n * side + top + i / 5) * side + left + i % 5] = inked.at(labels[n]) ? 1 : 0;
    }
  }
  const Shape shape{count, side, side, 1};
  return {tensor(place, shape, pixels) + random_normal(place, shape, seed, {.deviation = 0.25}),
          tensor(place, {count}, labels)};
}

/// Two convolutions, the largest of each channel, and a dense layer.
struct Pass {
  Pass(const NamedTensors& net, const Tensor& images)
      : first(conv2d(images, net.at("w1"), {.activation = Activation::relu}, {net.at("b1")})),
        second(conv2d(first, net.at("w2"), {.activation = Activation::relu}, {net.at("b2")})),
        features(reshape(max_pool(second, whole_image), {-1, channels})),
        logits(matmul(features, net.at("w3"), {}, {net.at("b3")})) {}

  Tensor first, second, features, logits;
};

/// Of the mean cross-entropy.
NamedTensors gradients(const NamedTensors& net, const Samples& batch) {
  const Pass pass(net, batch.images);
  const Tensor one_hot =
      reshape(batch.labels, {-1, 1}) == arange(batch.labels, classes, DType::int32);
  const Tensor d3 = (softmax(pass.logits) - cast(one_hot, DType::float32)) /
                    static_cast<double>(batch.labels.shape()[0]);
  const Tensor d_features =
      reshape(matmul(d3, net.at("w3"), {.transpose_b = true}), {-1, 1, 1, channels});
  const Tensor d2 =
      where(pass.second > 0, max_pool_backprop(d_features, pass.second, whole_image), 0);
  const Tensor d1 =
      where(pass.first > 0, conv2d_transpose(d2, net.at("w2"), {pass.first.shape().dims()}), 0);
  const ReduceOptions pixels{.axes = {0, 1, 2}};
  return {{"w1", conv2d_backprop_filter(batch.images, d1, {net.at("w1").shape().dims()})},
          {"w2", conv2d_backprop_filter(pass.first, d2, {net.at("w2").shape().dims()})},
          {"w3", matmul(pass.features, d3, {.transpose_a = true})},
          {"b1", sum(d1, pixels)},
          {"b2", sum(d2, pixels)},
          {"b3", sum(d3, {.axes = {0}})}};
}

NamedTensors train(Place place) {
  NamedTensors net{{"w1", random_normal(place, {3, 3, 1, 8}, 1, {.deviation = 0.45})},
                   {"w2", random_normal(place, {3, 3, 8, channels}, 2, {.deviation = 0.16})},
                   {"w3", random_normal(place, {channels, classes}, 3, {.deviation = 0.3})},
                   {"b1", zeros(place, {8})},
                   {"b2", zeros(place, {channels})},
                   {"b3", zeros(place, {classes})}};
  NamedTensors velocity;
  for (unsigned step = 0; step < 200; ++step) {
    for (const auto& [name, gradient] : gradients(net, draw_samples(place, 32, 100 + step))) {
      velocity[name] = step == 0 ? gradient : velocity[name] * 0.9 + gradient;
      net[name] -= velocity[name] * 0.02;
    }
  }
  return net;
}

}  // namespace

int main(int count, char** words) {
  const std::string name = count > 1 ? words[1] : "gl";
  const int calls = count > 2 ? std::stoi(words[2]) : 10'000;
  const auto engine = name == "cpu" ? make_cpu_engine() : make_gl_engine();

  const std::string file = "figures-" + name + ".safetensors";
  save_safetensors(file, train(engine));
  const NamedTensors net = load_safetensors(engine, file);

  const Samples held_out = draw_samples(engine, 1000, 7);
  const Tensor right = argmax(Pass(net, held_out.images).logits) == held_out.labels;
  const float accuracy = mean(cast(right, DType::float32)).item();
  std::cout << "held-out accuracy on " << engine->info().device << ": " << accuracy << "\n";

  const auto bytes_after_inference = [&](int times) {
    for (int i = 0; i < times; ++i)
      argmax(Pass(net, draw_samples(engine, 1, i).images).logits).item<std::int32_t>();
    return engine->memory().live.bytes + engine->memory().pooled.bytes;
  };
  const std::int64_t before = bytes_after_inference(3);
  const std::int64_t after = bytes_after_inference(calls);
  std::cout << calls << " inference calls took memory from " << before << " to " << after
            << " bytes\n";
  return accuracy > 0.95 && after == before ? 0 : 1;
}
