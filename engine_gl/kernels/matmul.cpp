#include "engine_gl/kernels/kernels.h"
#include "engine_gl/planning/products.h"

namespace lockstep::gl {
namespace {

Launch product_launch(Workspace& workspace, std::string_view kernel, const Packed& a,
                      const Packed& b, const MatmulGeometry& matmul) {
  Launch launch(workspace, kernel);
  launch.input("a", a).input("b", b).uniform("u_transposed", matmul.transpose_a,
                                             matmul.transpose_b);
  return launch;
}

Packed multiply_packed(Workspace& workspace, const Packed& a, const Packed& b,
                       const MatmulGeometry& matmul, const Epilogue& epilogue) {
  workspace.paths().took("matmul.packed");
  Launch launch = product_launch(workspace, "matmul_packed", a, b, matmul);
  return epilogue.bind(launch, matmul.product())
      .fold({matmul.product()}, epilogue.role, {1, 1, ceil_div(matmul.k, 2)});
}

/// For a second factor as it is stored, which is one panel of any width.
Launch tiled_launch(Workspace& workspace, const Packed& a, const Packed& b,
                    const MatmulGeometry& matmul) {
  const Packing stored(b.shape);
  const std::int64_t line = stored.block_columns();
  Launch launch = product_launch(workspace, "matmul_tiled", a, b, matmul);
  launch.uniform("u_panel_shift", 30)
      .uniform("u_b_steps", stored.block_rows() * line, matmul.transpose_b ? 1 : line,
               matmul.transpose_b ? line : 1, 0);
  return launch;
}

Packed cut_into_panels(Workspace& workspace, const Packed& b, const MatmulGeometry& matmul,
                       std::int64_t panels) {
  const Shape shape{Packing(b.shape).batch * panels, matmul.k, workspace.settings().panel_columns};
  if (Constant* constant = workspace.packable(b)) {
    workspace.paths().took("weights.panels");
    return constant->in_panels(b.shape, matmul.transpose_b, shape);
  }
  return Launch(workspace, "panels")
      .moved_input("b", b)
      .uniform("u_panels", panels)
      .uniform("u_is_transposed", matmul.transpose_b)
      .move(shape);
}

Launch launch_on_panels(Workspace& workspace, const Packed& a, const Packed& b,
                        const MatmulGeometry& matmul) {
  workspace.paths().took("matmul.panels");
  const std::int64_t columns = workspace.settings().panel_columns;
  const std::int64_t panels = ceil_div(matmul.n, columns);
  const std::int64_t panel_texels = ceil_div(matmul.k, 2) * columns / 2;
  const Packed cut = cut_into_panels(workspace, b, matmul, panels);
  Launch launch = product_launch(workspace, "matmul_tiled", a, cut.as(b.shape), matmul);
  launch.uniform("u_transposed", matmul.transpose_a, false)
      .uniform("u_panel_shift", std::countr_zero<std::uint64_t>(columns / 2))
      .uniform("u_b_steps", panels * panel_texels, columns / 2, 1, panel_texels);
  return launch;
}

Packed multiply_tiled(Workspace& workspace, const Packed& a, const Packed& b,
                      const MatmulGeometry& matmul, const Epilogue& epilogue) {
  workspace.paths().took("matmul.tiled");
  Launch launch = reads_panels(matmul, workspace.settings())
                      ? launch_on_panels(workspace, a, b, matmul)
                      : tiled_launch(workspace, a, b, matmul);
  bind_depth(launch, matmul.k, steps_in_turn(matmul.k, workspace.settings()));
  const ProductTile tile = plan_tile(matmul.product(), matmul.k, is_half(b), workspace.settings());
  return epilogue.after_tiles(workspace, launch, workspace.product_tile(tile), matmul.product(),
                              ceil_div(matmul.k, 2));
}

/// The product over each window of the inner axis.
Packed partial_products(Workspace& workspace, const Packed& a, const Packed& b,
                        const MatmulGeometry& matmul) {
  const Settings& settings = workspace.settings();
  const Shape shape = partial_sums_shape(matmul, settings);
  const std::optional<Tile> strip = vector_strip(matmul, settings);
  Launch launch = strip ? tiled_launch(workspace, a, b, matmul)
                        : product_launch(workspace, "matmul_vector", a, b, matmul);
  if (strip) {
    workspace.paths().took("matmul.strips");
    bind_depth(launch.define("IN_WINDOWS", "1"), matmul.k, 1);
    Epilogue().bind(launch, shape).tiled(*strip);
  }
  return launch.uniform4("u_batch_sizes", matmul.batch.padded_to(4))
      .uniform("u_window", settings.reduce_window)
      .uniform("u_depth_blocks", ceil_div(matmul.k, 2))
      .run({shape}, Role::temporary, settings.reduce_window);
}

Packed multiply_vector(Workspace& workspace, const Packed& a, const Packed& b,
                       const MatmulGeometry& matmul, const Epilogue& epilogue) {
  workspace.paths().took("matmul.vector");
  const Packed partial_sums = partial_products(workspace, a, b, matmul);
  const Role role = epilogue.does_nothing() ? epilogue.role : Role::temporary;
  Packed product = sum(workspace, partial_sums, AxisSet().set(1), role).as(matmul.product());
  if (epilogue.does_nothing()) return product;
  Launch launch(workspace, "epilogue");
  return epilogue.bind(launch, matmul.product())
      .input("x", product)
      .run(product.spec(), epilogue.role);
}

Packed matmul(Workspace& workspace, const Args& args) {
  const auto& options = args.options<MatmulOptions>();
  const MatmulGeometry geometry(args[0].shape, args[1].shape, options);
  const auto in_shape = [&](const Packed& tensor, const Shape& shape) {
    return tensor.shape == shape ? tensor : reshape(workspace, tensor, shape);
  };
  Epilogue epilogue(args, options);
  epilogue.change_operands(
      [&](const Packed& operand) { return in_shape(operand, geometry.lined_up(operand.shape)); });
  return in_shape(multiply(workspace, args[0], workspace.as_weights(args[1]), geometry, epilogue),
                  args.result.shape);
}

}  // namespace

std::vector<Packed> Epilogue::chain_operands(const Packed& product) const {
  std::vector<Packed> operands{product};
  operands.insert(operands.end(), chained.begin(), chained.end());
  return operands;
}

Launch& Epilogue::bind(Launch& launch, const Shape& product) const {
  if (chain != nullptr) bind_chain(launch, *chain, chain_operands(), product, true);
  return launch.input("bias", bias)
      .input("slope", slope)
      .uniform("u_has_bias", bias.has_value())
      .uniform("u_bias_is_row", bias && Packing(bias->shape) == Packing({Packing(product).columns}))
      .uniform("u_activation", static_cast<int>(activation))
      .uniform("u_alpha", alpha);
}

Packed Epilogue::after_tiles(Workspace& workspace, Launch& launch, Tile tile, const Shape& product,
                             std::int64_t steps) const {
  if (tile.blocks() == 1 || workspace.settings().drawing.stage != Stage::fragment)
    return bind(launch, product).tiled(tile).run({product}, role, steps);
  Launch untile(workspace, "untile");
  for (int number = 0; const Packed& part : launch.run_to_targets(product, steps))
    untile.input(fmt::format("part{}", number++), part);
  return bind(untile, product).run({product}, role);
}

void bind_depth(Launch& launch, std::int64_t depth, int steps) {
  launch.define("STEPS_IN_TURN", std::to_string(steps))
      .uniform("u_last_terms", (depth - 1) % (2 * steps) + 1);
}

Packed multiply(Workspace& workspace, const Packed& a, const Packed& b,
                const MatmulGeometry& matmul, const Epilogue& epilogue) {
  switch (plan_matmul(matmul, workspace.settings())) {
    case MatmulPath::vector: return multiply_vector(workspace, a, b, matmul, epilogue);
    case MatmulPath::tiled: return multiply_tiled(workspace, a, b, matmul, epilogue);
    default: return multiply_packed(workspace, a, b, matmul, epilogue);
  }
}

void add_matmul_kernels(Kernels& kernels) { kernels["matmul"] = matmul; }

}  // namespace lockstep::gl
