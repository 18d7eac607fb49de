#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/engine.h>
#include <lockstep/fields.h>

namespace lockstep {

/// How `float32` tensors are held. Arithmetic and temporaries are `float32` under either.
enum class Precision : std::uint8_t { f32, f16 };
constexpr std::array<std::string_view, 2> enum_names(Precision /*tag*/) { return {"f32", "f16"}; }
constexpr ElementType type_for(Precision storage) {
  return storage == Precision::f16 ? ElementType::float16 : ElementType::float32;
}

/// The kind of shader that kernels run as. `compute` needs OpenGL ES 3.1.
enum class Stage : std::uint8_t { automatic, fragment, compute };
constexpr std::array<std::string_view, 3> enum_names(Stage /*tag*/) {
  return {"auto", "fragment", "compute"};
}

/// Holds an engine to the limits of a lesser device, to test for that one on this one.
enum class Profile : std::uint8_t { device, es3_minimum, raspberry_pi_4 };
constexpr std::array<std::string_view, 3> enum_names(Profile /*tag*/) {
  return {"device", "es3_minimum", "raspberry_pi_4"};
}

// Each of these forces a kernel path wherever it applies; elsewhere the planner chooses.

enum class ReshapePath : std::uint8_t { automatic, repack };
constexpr std::array<std::string_view, 2> enum_names(ReshapePath /*tag*/) {
  return {"auto", "repack"};
}

enum class MatmulPath : std::uint8_t { automatic, packed, vector, tiled };
constexpr std::array<std::string_view, 4> enum_names(MatmulPath /*tag*/) {
  return {"auto", "packed", "vector", "tiled"};
}

enum class ConvPath : std::uint8_t {
  automatic,
  pointwise,
  pointwise_odd,
  im2col,
  direct,
  tiled,
  depthwise
};
constexpr std::array<std::string_view, 7> enum_names(ConvPath /*tag*/) {
  return {"auto", "pointwise", "pointwise_odd", "im2col", "direct", "tiled", "depthwise"};
}

/// The rows and columns that one invocation of a tiled product computes.
enum class ProductTile : std::uint8_t { automatic, t4x2, t4x4, t8x4, t4x8, t8x8, t16x8, t16x16 };
constexpr std::array<std::string_view, 8> enum_names(ProductTile /*tag*/) {
  return {"auto", "4x2", "4x4", "8x4", "4x8", "8x8", "16x8", "16x16"};
}

/// The pixels and channels that one invocation of a depthwise convolution or a small pool computes.
enum class LineTile : std::uint8_t { automatic, t2x2, t4x2, t8x2, t16x2 };
constexpr std::array<std::string_view, 5> enum_names(LineTile /*tag*/) {
  return {"auto", "2x2", "4x2", "8x2", "16x2"};
}

/// The invocations of a work group. OpenGL ES promises no more than 128.
enum class WorkGroup : std::uint8_t { automatic, g8x2, g8x4, g8x8, g8x16 };
constexpr std::array<std::string_view, 5> enum_names(WorkGroup /*tag*/) {
  return {"auto", "8x2", "8x4", "8x8", "8x16"};
}

/// The settings of a GL engine. The names are those of `--set` and of a case's `config`.
struct GlOptions {
  /// Textures are at most this wide and high, and never larger than the device allows.
  std::int64_t max_texture_size = 16384;
  /// A matmul with a vector operand takes the vector path when its inner size is above this.
  std::int64_t matmul_threshold = 1000;
  Precision storage = Precision::f32;
  Stage stage = Stage::automatic;
  Profile profile = Profile::device;
  /// The most steps of a kernel's loop in one pass.
  std::int64_t loop_budget = 4096;
  /// The most work in one submission. A unit is one step of a light loop, for one texel.
  std::int64_t work_budget = std::int64_t{1} << 26;
  /// The texels that one invocation of a reduction combines.
  std::int64_t reduce_window = 64;
  /// A draw of at least this many loop steps gets a program with its shapes as constants, from the
  /// second time that it comes up. With 0, every draw does at once.
  std::int64_t bake_work = 1 << 14;
  /// A product of at least this many multiplications is computed in tiles, where they apply.
  std::int64_t tile_work = 1 << 18;
  /// The most bytes of free textures kept for reuse.
  std::int64_t pool_bytes = std::int64_t{256} << 20;
  /// Fills padding and recycled textures with hostile values, to expose kernels that read them.
  bool poison = false;
  ReshapePath reshape_path = ReshapePath::automatic;
  MatmulPath matmul_path = MatmulPath::automatic;
  ConvPath conv_path = ConvPath::automatic;
  /// A software driver reads a wide factor in panels of so many columns, a power of two. The
  /// default is what the eight tiles that llvmpipe runs together span.
  std::int64_t panel_columns = 64;
  /// With `f16`, a compiled graph holds a product's weights in halves if that rounds none of them.
  Precision weight_storage = Precision::f32;
  /// These three are for compute shaders.
  ProductTile product_tile = ProductTile::automatic;
  LineTile line_tile = LineTile::automatic;
  WorkGroup work_group = WorkGroup::automatic;
  /// A file from `lockstep tune` or `save_tuned_plan`. For each step of a compiled graph that it
  /// lists, it chooses the stage, the tiles and the work group, where these are `automatic`.
  std::string tuned_plan = {};

  /// Throws InvalidArgument for a value out of range.
  void validate() const;

  LOCKSTEP_FIELDS(max_texture_size, matmul_threshold, storage, stage, profile, loop_budget,
                  work_budget, reduce_window, bake_work, tile_work, pool_bytes, poison,
                  reshape_path, matmul_path, conv_path, panel_columns, weight_storage, product_tile,
                  line_tile, work_group, tuned_plan)
};

/// What a driver reports of a device.
struct GlDeviceInfo {
  /// The position in `list_gl_devices()`.
  int index = 0;
  /// The driver's own three strings.
  std::string renderer;
  std::string vendor;
  std::string version;
  /// False for a software renderer.
  bool hardware = false;
  /// Whether it has OpenGL ES 3.1.
  bool has_compute = false;
  std::int64_t max_texture_size = 0;
  std::int64_t max_samplers = 0;
  /// `renderer` without the versions that drivers put in it.
  std::string model;
};

/// Which device to open.
struct GlDeviceChoice {
  /// An index, or part of a renderer's name. If empty, hardware is preferred. `hostile` or
  /// `hostile:NAME` is that device behind a layer which does the worst that GL allows.
  std::string name;
  /// Refuses a software renderer.
  bool require_hardware = false;
};

/// A GL context and its compiled programs. It is dear to open; engines on it are cheap.
class GlDevice;

/// The devices that give an OpenGL ES 3 context. Throws DeviceError if there is none.
std::vector<GlDeviceInfo> list_gl_devices();
/// Throws DeviceError, with the cause.
std::shared_ptr<GlDevice> open_gl_device(const GlDeviceChoice& choice = {});
/// What its driver reports.
const GlDeviceInfo& info_of(const GlDevice& device);
/// Writes the source of each program that the device holds into a folder. Throws FileError.
void dump_shaders(GlDevice& device, const std::string& folder);

/// An engine with its own settings, texture pool and counters. Throws InvalidArgument for a bad
/// setting, FileError for a bad tuned plan, and Unsupported for a setting that the device cannot
/// honour or a plan for other drivers.
std::shared_ptr<Engine> make_gl_engine(const std::shared_ptr<GlDevice>& device = open_gl_device(),
                                       const GlOptions& options = {});
/// For the fuzzer, which varies the settings.
EngineFactory gl_engine_factory(const std::shared_ptr<GlDevice>& device = open_gl_device());

}  // namespace lockstep
