#pragma once

// The attributes of the ops, as structs for designated initialisers. docs/ops.md has the rules.

#include <array>
#include <optional>
#include <vector>

#include <lockstep/fields.h>
#include <lockstep/shape.h>

namespace lockstep {

/// For the vertical and the horizontal axis of an image.
using Pair = std::array<std::int64_t, 2>;

/// What a matmul or a convolution applies to its result, after the bias.
enum class Activation : std::uint8_t { linear, relu, relu6, elu, leaky_relu, prelu, sigmoid };
constexpr std::array<std::string_view, 7> enum_names(Activation /*tag*/) {
  return {"linear", "relu", "relu6", "elu", "leaky_relu", "prelu", "sigmoid"};
}

/// The order of an image's axes. Filters are [KH, KW, C, O] under either.
enum class Layout : std::uint8_t { nhwc, nchw };
constexpr std::array<std::string_view, 2> enum_names(Layout /*tag*/) { return {"nhwc", "nchw"}; }

/// The border around an image. By default there is none.
struct Padding {
  /// Top, bottom, left, right.
  std::array<std::int64_t, 4> cells{};
  /// In place of `cells`: as much as makes the result ceil(size / stride), the odd cell after.
  bool automatic = false;

  static Padding valid() { return {}; }
  static Padding same() { return {.automatic = true}; }
};

template <>
struct Codec<Padding> {
  static Padding decode(const Value& value);
  static Value encode(const Padding& padding);
  static std::string type() { return "valid, same, [top, bottom, left, right]"; }
};

/// The members of every op that slides a window over an image.
void window_fields(auto& self, auto field) {
  field("strides", self.strides);
  field("dilations", self.dilations);
  field("padding", self.padding);
  field("layout", self.layout);
}

/// The members of every op with a fused activation.
void fused_fields(auto& self, auto field) {
  field("activation", self.activation);
  field("alpha", self.alpha);
}

struct NoOptions {
  static void fields(auto& /*self*/, auto /*field*/) {}
};

struct ReduceOptions {
  /// All axes if not given; an empty list reduces nothing.
  std::optional<Dims> axes;
  /// Leaves a 1 in the place of each reduced axis.
  bool keep_dims = false;

  static void fields(auto& self, auto field) {
    field("axes", self.axes);
    field("keep_dims", self.keep_dims);
  }
};

struct ShapeOptions {
  Dims shape;

  static void fields(auto& self, auto field) { field("shape", self.shape, required); }
};

struct TransposeOptions {
  /// The source axis of each result axis; reversed if not given.
  std::optional<Dims> perm;

  static void fields(auto& self, auto field) { field("perm", self.perm); }
};

struct MatmulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  Activation activation = Activation::linear;
  /// For `elu` (1 if not given) and `leaky_relu` (0.2).
  std::optional<double> alpha;

  static void fields(auto& self, auto field) {
    field("transpose_a", self.transpose_a);
    field("transpose_b", self.transpose_b);
    fused_fields(self, field);
  }
};

struct Conv2dOptions {
  Pair strides{1, 1};
  Pair dilations{1, 1};
  Padding padding;
  Layout layout = Layout::nhwc;
  /// Splits the input and output channels into this many independent convolutions.
  std::int64_t groups = 1;
  Activation activation = Activation::linear;
  /// For `elu` (1 if not given) and `leaky_relu` (0.2).
  std::optional<double> alpha;

  static void fields(auto& self, auto field) {
    window_fields(self, field);
    field("groups", self.groups);
    fused_fields(self, field);
  }
};

}  // namespace lockstep
