// generate MODEL.onnx cpu|gl COUNT TOKEN... continues a prompt by COUNT tokens, each the likeliest.
// The model is a decoder with a cache, as Optimum and ONNX Runtime's GenAI builder export one.

#include <algorithm>
#include <chrono>
#include <iostream>

#include <lockstep/decoder.h>
#include <lockstep/lockstep.h>

int main(int count, char** words) try {
  using namespace lockstep;
  using Clock = std::chrono::steady_clock;
  if (count < 5) return 2;
  Decoder decoder(Model(words[1]),
                  words[2] == std::string("gl") ? make_gl_engine() : make_cpu_engine());
  std::vector<std::int32_t> tokens;
  for (int i = 4; i < count; ++i) tokens.push_back(std::stoi(words[i]));

  std::vector<std::chrono::duration<double>> times;
  std::cout << "tokens:";
  for (int left = std::stoi(words[3]); left > 0; --left) {
    const Clock::time_point start = Clock::now();
    tokens = argmax(decoder(tokens)).read().values<std::int32_t>();
    times.emplace_back(Clock::now() - start);
    std::cout << " " << tokens[0] << std::flush;
  }
  // The median leaves out the few calls that compile.
  std::ranges::sort(times);
  if (!times.empty())
    std::cout << "\n" << 1 / times[times.size() / 2].count() << " tokens a second\n";
} catch (const std::exception& error) {
  std::cerr << "\ngenerate: " << error.what() << "\n";
  return 2;
}
