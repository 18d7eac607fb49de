#pragma once

// The attributes of the ops, as structs for designated initialisers. docs/ops.md has the rules.

#include <array>
#include <optional>
#include <vector>

#include <lockstep/fields.h>
#include <lockstep/shape.h>

namespace lockstep {

/// Mostly for the vertical and the horizontal axis of an image.
using Pair = std::array<std::int64_t, 2>;

/// A list that may be left out, and that plain braces fill: `{.axes = {0, 1}}`. Empty braces leave
/// it out, and `Dims{}` is the empty list.
template <class T>
struct OptionalList : std::optional<std::vector<T>> {
  using Optional = std::optional<std::vector<T>>;

  OptionalList() = default;
  OptionalList(std::initializer_list<T> items) : Optional(items) {}
  template <std::convertible_to<Optional> Source>
  OptionalList(Source source) : Optional(std::move(source)) {}
};

template <class T>
struct Codec<OptionalList<T>> : Codec<std::optional<std::vector<T>>> {};

/// Negative ones count from the end.
using Axes = OptionalList<std::int64_t>;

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
  Padding() = default;
  /// The same on all sides; above and below, and to the left and right; or each side's own.
  Padding(std::int64_t all) : Padding(all, all) {}
  Padding(std::int64_t rows, std::int64_t columns) : Padding(rows, rows, columns, columns) {}
  Padding(std::int64_t top, std::int64_t bottom, std::int64_t left, std::int64_t right)
      : cells{top, bottom, left, right} {}

  /// Top, bottom, left, right.
  std::array<std::int64_t, 4> cells{};
  /// In place of `cells`: as much as makes the result ceil(size / stride), the odd cell after.
  bool automatic = false;

  /// No border.
  static Padding valid() { return {}; }
  /// As TensorFlow's SAME.
  static Padding same() {
    Padding padding;
    padding.automatic = true;
    return padding;
  }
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

/// For an op without attributes.
struct NoOptions {
  static void fields(auto& /*self*/, auto /*field*/) {}
};

/// For `elu`.
struct EluOptions {
  double alpha = 1;

  LOCKSTEP_FIELDS(alpha)
};

/// For `leaky_relu`.
struct LeakyReluOptions {
  double alpha = 0.2;

  LOCKSTEP_FIELDS(alpha)
};

/// Where the bounds cross, `max` wins. For `int32` they are rounded inwards.
struct ClipOptions {
  std::optional<double> min;
  std::optional<double> max;

  LOCKSTEP_FIELDS(min, max)
};

/// For `cast`.
struct CastOptions {
  DType dtype = DType::float32;

  static void fields(auto& self, auto field) { field("dtype", self.dtype, required); }
};

/// For `sum`, `max` and the other reductions.
struct ReduceOptions {
  /// All axes if not given; an empty list reduces nothing.
  Axes axes;
  /// Leaves a 1 in the place of each reduced axis.
  bool keep_dims = false;

  LOCKSTEP_FIELDS(axes, keep_dims)
};

/// For `argmin` and `argmax`.
struct ArgOptions {
  std::int64_t axis = -1;
  bool keep_dims = false;

  LOCKSTEP_FIELDS(axis, keep_dims)
};

/// For `cumsum`.
struct CumsumOptions {
  std::int64_t axis = 0;
  /// Leaves each element out of its own sum.
  bool exclusive = false;
  bool reverse = false;

  LOCKSTEP_FIELDS(axis, exclusive, reverse)
};

/// For `top_k` and `top_k_positions`.
struct TopKOptions {
  std::int64_t k = 0;
  std::int64_t axis = -1;
  /// Otherwise the smallest, in rising order.
  bool largest = true;

  static void fields(auto& self, auto field) {
    field("k", self.k, required);
    field("axis", self.axis);
    field("largest", self.largest);
  }
};

/// For `softmax` and `log_softmax`.
struct SoftmaxOptions {
  std::int64_t axis = -1;

  LOCKSTEP_FIELDS(axis)
};

/// For `batch_norm`.
struct BatchNormOptions {
  double epsilon = 1e-5;

  LOCKSTEP_FIELDS(epsilon)
};

/// For `layer_norm`.
struct LayerNormOptions {
  /// The statistics are taken over this axis and all after it.
  std::int64_t axis = -1;
  double epsilon = 1e-5;

  LOCKSTEP_FIELDS(axis, epsilon)
};

/// For `reshape` and `broadcast_to`.
struct ShapeOptions {
  Dims shape;

  static void fields(auto& self, auto field) { field("shape", self.shape, required); }
};

/// For `transpose`.
struct TransposeOptions {
  /// The source axis of each result axis; reversed if not given.
  Axes perm;

  LOCKSTEP_FIELDS(perm)
};

/// One entry for each axis. One without a value means what it does in a Python slice.
using SliceBounds = std::vector<std::optional<std::int64_t>>;

/// For `slice`.
struct SliceOptions {
  SliceBounds begin;
  SliceBounds end;
  OptionalList<std::optional<std::int64_t>> steps;

  static void fields(auto& self, auto field) {
    field("begin", self.begin, required);
    field("end", self.end, required);
    field("steps", self.steps);
  }
};

/// For `concat`, `gather` and `gather_elements`.
struct AxisOptions {
  std::int64_t axis = 0;

  LOCKSTEP_FIELDS(axis)
};

/// What lies beyond the edge of [a, b, c]: a value; b, a (`reflect`); c, b (`symmetric`); c, c.
enum class PadMode : std::uint8_t { constant, reflect, symmetric, edge };
constexpr std::array<std::string_view, 4> enum_names(PadMode /*tag*/) {
  return {"constant", "reflect", "symmetric", "edge"};
}

/// For `pad`. `value` is for the constant mode.
struct PadOptions {
  /// Before and after, for each axis.
  std::vector<Pair> paddings;
  PadMode mode = PadMode::constant;
  double value = 0;

  static void fields(auto& self, auto field) {
    field("paddings", self.paddings, required);
    field("mode", self.mode);
    field("value", self.value);
  }
};

/// For `tile`.
struct TileOptions {
  Dims reps;

  static void fields(auto& self, auto field) { field("reps", self.reps, required); }
};

/// For `reverse`.
struct ReverseOptions {
  /// All axes if not given.
  Axes axes;

  LOCKSTEP_FIELDS(axes)
};

/// For `gather_nd`.
struct GatherNdOptions {
  /// The leading axes that the operands share, and that no index counts along.
  std::int64_t batch_dims = 0;

  LOCKSTEP_FIELDS(batch_dims)
};

/// How an update joins what is in its place. Under `none`, the last in row-major order wins.
enum class ScatterReduction : std::uint8_t { none, add, mul, min, max };
constexpr std::array<std::string_view, 5> enum_names(ScatterReduction /*tag*/) {
  return {"none", "add", "mul", "min", "max"};
}

/// For `scatter_elements`.
struct ScatterOptions {
  std::int64_t axis = 0;
  ScatterReduction reduction = ScatterReduction::none;

  LOCKSTEP_FIELDS(axis, reduction)
};

/// For `scatter_nd`.
struct ScatterNdOptions {
  ScatterReduction reduction = ScatterReduction::none;

  LOCKSTEP_FIELDS(reduction)
};

/// The coordinate rules are those of TensorFlow's raw ops. At most one flag may be set.
struct ResizeOptions {
  Pair size{};
  bool align_corners = false;
  bool half_pixel_centers = false;

  static void fields(auto& self, auto field) {
    field("size", self.size, required);
    field("align_corners", self.align_corners);
    field("half_pixel_centers", self.half_pixel_centers);
  }
};

/// For `matmul`. A rank-1 operand ignores its transpose flag.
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

/// For `conv2d`.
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

/// For `integer_matmul`.
struct IntegerMatmulOptions {
  /// With scales, each result is multiplied by this too.
  double factor = 1;

  LOCKSTEP_FIELDS(factor)
};

/// For `integer_conv2d`.
struct IntegerConvOptions {
  Pair strides{1, 1};
  Pair dilations{1, 1};
  Padding padding;
  Layout layout = Layout::nhwc;
  /// With scales, each result is multiplied by this too.
  double factor = 1;

  static void fields(auto& self, auto field) {
    window_fields(self, field);
    field("factor", self.factor);
  }
};

/// For `dequantise`.
struct DequantiseOptions {
  /// Of a code: 2, 4 or 8.
  std::int64_t bits = 4;
  /// So many codes of a row share a scale and a zero. They must fill whole words.
  std::int64_t block = 32;
  /// The codes of a row that count. All do if it is not given.
  std::optional<std::int64_t> length;

  LOCKSTEP_FIELDS(bits, block, length)
};

/// For `depthwise_conv2d`.
struct DepthwiseOptions {
  Pair strides{1, 1};
  Pair dilations{1, 1};
  Padding padding;
  Layout layout = Layout::nhwc;
  Activation activation = Activation::linear;
  /// For `elu` (1 if not given) and `leaky_relu` (0.2).
  std::optional<double> alpha;

  static void fields(auto& self, auto field) {
    window_fields(self, field);
    fused_fields(self, field);
  }
};

/// For `conv2d_transpose`: the window is that of the forward `conv2d`.
struct Conv2dTransposeOptions {
  /// The shape of the image whose gradient this is.
  Dims output_shape;
  Pair strides{1, 1};
  Pair dilations{1, 1};
  Padding padding;
  Layout layout = Layout::nhwc;
  /// The filter is then [KH, KW, C / groups, O].
  std::int64_t groups = 1;

  static void fields(auto& self, auto field) {
    field("output_shape", self.output_shape, required);
    window_fields(self, field);
    field("groups", self.groups);
  }
};

/// For `conv2d_backprop_filter`: the window is that of the forward `conv2d`.
struct BackpropFilterOptions {
  Dims filter_shape;
  Pair strides{1, 1};
  Pair dilations{1, 1};
  Padding padding;
  Layout layout = Layout::nhwc;

  static void fields(auto& self, auto field) {
    field("filter_shape", self.filter_shape, required);
    window_fields(self, field);
  }
};

/// For `max_pool`, `min_pool`, `max_pool_positions` and `max_pool_backprop`.
struct PoolOptions {
  Pair window{};
  Pair strides{1, 1};
  Pair dilations{1, 1};
  Padding padding;
  Layout layout = Layout::nhwc;

  static void fields(auto& self, auto field) {
    field("window", self.window, required);
    window_fields(self, field);
  }
};

/// For `avg_pool`.
struct AvgPoolOptions {
  Pair window{};
  Pair strides{1, 1};
  Pair dilations{1, 1};
  Padding padding;
  Layout layout = Layout::nhwc;
  /// Divides by the whole window, not by its taps inside the image.
  bool count_padding = false;

  static void fields(auto& self, auto field) {
    field("window", self.window, required);
    window_fields(self, field);
    field("count_padding", self.count_padding);
  }
};

/// For `avg_pool_backprop`: those of the forward pool, and the shape of its image.
struct AvgPoolBackpropOptions {
  Dims input_shape;
  Pair window{};
  Pair strides{1, 1};
  Pair dilations{1, 1};
  Padding padding;
  Layout layout = Layout::nhwc;
  bool count_padding = false;

  static void fields(auto& self, auto field) {
    field("input_shape", self.input_shape, required);
    field("window", self.window, required);
    window_fields(self, field);
    field("count_padding", self.count_padding);
  }
};

}  // namespace lockstep
