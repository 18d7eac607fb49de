#include "common/ops/composites.h"
#include "engine_gl/kernels/kernels.h"

namespace lockstep::gl {
namespace {

/// With more, the draws would be too many, and each too small for a GPU.
constexpr std::int64_t most_bands = 16;

/// Even, so that each band starts on a block.
std::int64_t rows_in_band(const MatmulGeometry& scores, const Settings& settings) {
  const std::int64_t bands = std::clamp<std::int64_t>(
      scores.product().elements() / 2 / (settings.tile_work + 1), 1, most_bands);
  return 2 * ceil_div(scores.m, 2 * bands);
}

/// The scores grow with the square of the length, so long ones are made a band of queries at a
/// time. The bands then share their textures.
Packed attention(Workspace& workspace, const Args& args) {
  const MatmulOptions options{.transpose_b = args.options<Attention>().transposes_keys};
  const MatmulGeometry whole(args[0].shape, args[1].shape, options);
  const std::int64_t rows = rows_in_band(whole, workspace.settings());
  if (rows < whole.m) workspace.paths().took("attention.bands");
  std::vector<Packed> results;
  for (std::int64_t first = 0; first < whole.m; first += rows) {
    const auto in_band = [&](const Packed& x) {
      const bool is_whole = rows >= whole.m || Packing(x.shape).rows == 1;
      return is_whole ? x : rows_of(workspace, x, first, std::min(rows, whole.m - first));
    };
    Epilogue epilogue;
    epilogue.follow(args);
    epilogue.change_operands(in_band);
    const Packed queries = in_band(args[0]);
    const Packed scores =
        multiply(workspace, queries, args[1], {queries.shape, args[1].shape, options}, epilogue);
    const Packed weights = softmax(workspace, scores, one_axis(-1, scores.shape.rank()));
    results.push_back(multiply(workspace, weights, args[2], {weights.shape, args[2].shape}, {}));
  }
  return join_parts(workspace, results, args.result.shape.rank() - 2);
}

}  // namespace

void add_attention_kernels(Kernels& kernels) { kernels[Attention::op().name] = attention; }

}  // namespace lockstep::gl
