#pragma once

#include <lockstep/fields.h>

namespace lockstep::fuzz {

/// Whose bounds an engine's functions keep.
enum class Bounds : std::uint8_t { lockstep, glsl };
constexpr std::array<std::string_view, 2> enum_names(Bounds /*tag*/) {
  return {"lockstep", "glsl"};
}

/// What an outside engine can count of its memory.
struct Counting {
  bool tensors = false;
  bool bytes = false;
  /// Whether a view's bytes count again, beside its source's.
  bool views = true;
  /// Its buffers or textures in use.
  bool allocations = false;

  static void fields(auto& self, auto field) {
    field("tensors", self.tensors);
    field("bytes", self.bytes);
    field("views", self.views);
    field("allocations", self.allocations);
  }
};

/// What an engine's own declaration lets it off. The defaults are those of our engines: nothing.
struct Caveats {
  Bounds bounds = Bounds::lockstep;
  /// An error that any `float32` result or fused op's sum may have, on top of its bound.
  double atol = 0;
  /// NaN, infinities, and floats so large or small that a product of two leaves the normal range.
  bool special_values = true;
  /// Those that `float32` arithmetic would get wrong.
  bool large_integers = true;
  /// Whether it refuses just the calls that lockstep does.
  bool refuses_invalid = true;
  /// If set, only this much of its memory is judged, and none after a refusal.
  std::optional<Counting> counting;
};

}  // namespace lockstep::fuzz
