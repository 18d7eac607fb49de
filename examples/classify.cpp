// classify MODEL.onnx PICTURE prints the likeliest classes, by a network that was trained on
// ImageNet, such as SqueezeNet or ResNet.

#include <iostream>

#include <lockstep/lockstep.h>
#include <lockstep/model.h>
#include <lockstep/model_inputs.h>

int main(int count, char** words) {
  using namespace lockstep;
  if (count != 3) return 2;
  Model model(words[1]);
  const HostTensor picture = load_picture(words[2], {.size = Pair{224, 224},
                                                     .mean = {123.7, 116.3, 103.5},
                                                     .scale = {1 / 58.4, 1 / 57.1, 1 / 57.4}});
  const Tensor scores = reshape(model(make_gl_engine()->upload(picture)), {-1});
  std::cout << "classes: " << top_k_positions(scores, {.k = 3}) << "\n";
  std::cout << "scores:  " << top_k(scores, {.k = 3}) << "\n";
}
