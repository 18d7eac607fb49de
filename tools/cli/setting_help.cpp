// What each setting means, for `lockstep info`.

#include "tools/cli/help.h"

#include <map>

namespace lockstep::cli {

std::string_view meaning_of_setting(std::string_view name) {
  static const std::map<std::string_view, std::string_view> meanings{
      {"max_texture_size", "The longest side of a texture, if the device allows it"},
      {"matmul_threshold", "A matmul with a vector operand takes the vector path above this K"},
      {"storage", "The precision in which float32 tensors are stored"},
      {"stage", "The kind of shader that runs the kernels"},
      {"profile", "Holds the engine to the limits of a lesser device"},
      {"loop_budget", "The most loop steps in one shader pass"},
      {"work_budget", "The most work in one submission to the GPU"},
      {"reduce_window", "The texels that one invocation of a reduction combines"},
      {"bake_work", "A repeated draw of this many loop steps gets a shader for its own shapes"},
      {"tile_work", "A product with this many multiplications is computed in tiles"},
      {"pool_bytes", "The most bytes of free memory that are kept for reuse"},
      {"poison", "Fills padding and recycled textures with values that expose stray reads"},
      {"reshape_path", "Forces a kernel path for reshape"},
      {"matmul_path", "Forces a kernel path for matmul, where it applies"},
      {"conv_path", "Forces a kernel path for convolutions, where it applies"},
      {"panel_columns", "A software driver reads a wide matrix in panels of this many columns"},
      {"weight_storage", "f16 stores a compiled graph's weights as halves, if that rounds none"},
      {"product_tile", "The tile of a product in a compute shader"},
      {"line_tile", "The tile of depthwise convolutions and small pools"},
      {"work_group", "The invocations in a work group of a compute shader"},
      {"tuned_plan", "The path of a plan from `lockstep tune`"},
      {"threads", "0 is one thread for each core"},
      {"thread_work", "The least work for one thread, in elements read"},
      {"band_elements", "Patch matrices and products are made in bands of about this size"},
      {"instructions", "The widest vector instructions to use, if the processor has them"},
      {"dot_products", "Lets products of bytes use VNNI or Arm's dot product"},
      {"compile", "Also runs each case as a compiled graph; if unset, only models and benchmarks"},
      {"fold_batch_norms", "Turns a batch norm with constant statistics into arithmetic"},
      {"change_layout", "Runs convolutions and pools in nhwc, and cancels transposes"},
      {"merge_moves", "Drops moves that change nothing, and joins reshapes and transposes"},
      {"fuse_dequantise", "Unpacks quantised weights inside their matmul"},
      {"fold_constants", "Computes once what depends only on constants"},
      {"fuse_chains", "Joins elementwise steps into one loop or shader"},
      {"fuse_attention", "Joins a matmul, a softmax and a second matmul"},
      {"fuse_products", "Applies elementwise steps inside the matmul or convolution before them"},
      {"pack_weights", "Puts constants in the order that kernels read, once"},
      {"plan_memory", "Lets values that are never live together share memory"}};
  const auto found = meanings.find(name);
  return found == meanings.end() ? "" : found->second;
}

}  // namespace lockstep::cli
