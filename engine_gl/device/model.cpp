#include <algorithm>
#include <cctype>

#include "engine_gl/device/device.h"

namespace lockstep {
namespace {

/// The length of `15.0.6`, `6.1.0-18-amd64` or `256 bits` at the start of `text`, or 0.
std::size_t version_length(std::string_view text) {
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text[0])) == 0) return 0;
  const std::string_view word = text.substr(0, text.find_first_of(" ,()"));
  constexpr std::string_view vector_width = " bits";
  if (text.substr(word.size()).starts_with(vector_width)) return word.size() + vector_width.size();
  return word.find('.') == std::string_view::npos ? 0 : word.size();
}

}  // namespace

bool mentions(std::string_view renderer, std::string_view words) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(renderer, words, {}, lower, lower).empty();
}

bool is_software(std::string_view renderer) {
  // virgl gives its host's name in capitals. The last is Direct3D's, which WSL falls back to.
  constexpr std::array names{"llvmpipe",    "softpipe", "lavapipe",
                             "SwiftShader", "Software", "Basic Render Driver"};
  return std::ranges::any_of(names, [&](const char* name) { return mentions(renderer, name); });
}

std::string model_of(std::string_view renderer) {
  std::string model;
  for (int depth = 0; !renderer.empty();) {
    const bool word_starts = depth > 0 && (model.back() == ' ' || model.back() == '(');
    const std::size_t length = word_starts ? version_length(renderer) : 0;
    if (length > 0) {
      model.erase(model.find_last_not_of(" ,") + 1);
    } else {
      depth += renderer[0] == '(' ? 1 : renderer[0] == ')' ? -1 : 0;
      model += renderer[0];
    }
    renderer.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return model;
}

}  // namespace lockstep
