#include "common/ops/indexing.h"

#include "engine_gl/kernels/kernels.h"

namespace lockstep::gl {
namespace {

/// For each entry of some indices, the number of a slice of x; or NOWHERE, as in lib/index.glsl.
struct Addresses {
  Packed slices;
  /// The elements of one slice.
  std::int64_t width;
  /// How many entries can have one address.
  std::int64_t most_repeats;
};

std::int64_t bisection_steps(std::int64_t count) { return std::bit_width<std::uint64_t>(count); }

Addresses by_element(Workspace& workspace, const Shape& x, const Packed& indices,
                     std::int64_t given_axis) {
  const int axis = ElementAddressing(x, indices.shape, given_axis).axis;
  Dims strides = strides_of(x.padded_to(Shape::max_rank));
  const std::int64_t stride = std::exchange(strides[Shape::max_rank - x.rank() + axis], 0);
  workspace.paths().took("address.elements");
  return {Launch(workspace, "element_addresses")
              .input("indices", indices)
              .uniform4("u_outer_strides", strides)
              .uniform("u_inner_strides", strides[4], strides[5])
              .uniform("u_axis", x[axis], stride)
              .run(indices.spec(), Role::temporary),
          1, indices.shape[axis]};
}

Addresses by_tuple(Workspace& workspace, const Shape& x, const Packed& indices,
                   std::int64_t batch_dims) {
  TupleAddressing addressing(x, indices.shape, batch_dims);
  Dims& extents = addressing.extents;
  extents.resize(Shape::max_rank);
  workspace.paths().took("address.tuples");
  return {Launch(workspace, "tuple_addresses")
              .input("indices", indices)
              .uniform4("u_extents", extents)
              .uniform("u_more_extents", extents[4], extents[5])
              .uniform("u_tuples_per_batch", addressing.tuples_per_batch)
              .run({addressing.tuples, DType::int32}, Role::temporary, indices.shape[-1]),
          addressing.width, addressing.tuples_per_batch};
}

/// `x` is seen as [outer, length, inner].
Packed take(Workspace& workspace, const Packed& x, std::int64_t length, std::int64_t inner,
            const Packed& indices, const Shape& shape) {
  workspace.paths().took("move.gather");
  return Launch(workspace, "gather")
      .moved_input("x", x)
      .input("indices", indices)
      .uniform("u_length", length)
      .uniform("u_count", indices.shape.elements())
      .uniform("u_inner", inner)
      .move(shape);
}

Packed gather_slices(Workspace& workspace, const Packed& x, const Addresses& addresses,
                     const Shape& shape) {
  return take(workspace, x, x.shape.elements() / addresses.width, addresses.width, addresses.slices,
              shape);
}

/// The positions of the `k` least keys of each line, in order, and of equal ones the first. Runs
/// are cut to `k` on the way. `shape_for` gives the shape of a tensor with lines of some length.
Packed sorted_positions(Workspace& workspace, const Packed& keys, const AroundAxis& lines,
                        std::int64_t k, auto shape_for) {
  workspace.paths().took("sort.merge");
  Packed runs{{}, DType::int32};
  std::int64_t stored = lines.length;
  for (std::int64_t span = 1; span == 1 || span < lines.length; span *= 2) {
    const std::int64_t run = std::min(2 * span, k);
    const std::int64_t length =
        lines.length / (2 * span) * run + std::min(lines.length % (2 * span), k);
    runs = Launch(workspace, "merge")
               .input("keys", keys)
               .input("runs", runs)
               .uniform("u_inner", lines.inner)
               .uniform("u_lengths", lines.length, stored, length)
               .uniform("u_run", std::min(span, k), run)
               .uniform("u_is_first", span == 1)
               .run({shape_for(length), DType::int32}, Role::temporary, bisection_steps(run));
    stored = length;
  }
  return runs;
}

Packed top_k_positions(Workspace& workspace, const Args& args) {
  const auto& options = args.options<TopKOptions>();
  Packed x = args[0];
  const AroundAxis lines(x.shape, options.axis);
  // Values are later moved bit for bit, so they must be sorted so too.
  const bool by_bits = x.dtype == DType::float32 && !is_half(x);
  if (by_bits) x.dtype = DType::int32;
  const std::string key = by_bits ? "sort_key_of_bits(x)" : "sort_key(x)";
  const Packed keys = Elementwise(workspace, options.largest ? "~" + key : key, {x})
                          .map(DType::int32, Role::temporary);
  return sorted_positions(workspace, keys, lines, options.k,
                          [&](std::int64_t length) { return x.shape.with(lines.axis, length); });
}

/// A shader cannot choose where it writes. So the updates are sorted by address, and combined
/// where they share one, and each element of the result then looks for its own.
Packed scatter(Workspace& workspace, const Args& args, const Addresses& addresses,
               ScatterReduction reduction) {
  constexpr std::array<std::string_view, 5> combinations{"y", "x + y", "x * y", "minimum(x, y)",
                                                         "maximum(x, y)"};
  const auto choices =
      std::span(combinations).first(args.result.dtype == DType::boolean ? 1 : combinations.size());
  const Shape entries = addresses.slices.shape;
  const std::int64_t count = entries.elements();
  const Packed order = sorted_positions(workspace, addresses.slices, {{count}, 0}, count,
                                        [&](std::int64_t) { return entries; });
  const Packed sorted = take(workspace, addresses.slices, count, 1, order, entries);
  Packed updates = take(workspace, args[2], count, addresses.width, order, args[2].shape);
  const auto launch = [&](std::string_view kernel) {
    Launch begun(workspace, kernel);
    begun.choose("COMBINE", choices, combinations.at(static_cast<int>(reduction)))
        .input("addresses", sorted)
        .input("updates", updates)
        .uniform("u_width", addresses.width);
    return begun;
  };

  const bool combines = reduction != ScatterReduction::none;
  workspace.paths().took(combines ? Path("scatter.scan") : Path("scatter.last"));
  for (std::int64_t spacing = 1; combines && spacing < addresses.most_repeats; spacing *= 2)
    updates =
        launch("scatter_scan").uniform("u_spacing", spacing).run(updates.spec(), Role::temporary);
  return launch("scatter")
      .input("base", args[0])
      .uniform("u_count", count)
      .run(args.result, Role::result, bisection_steps(count));
}

/// `kernel` may rely on x having elements.
auto gathering(Packed (*kernel)(Workspace&, const Args&)) {
  return [=](Workspace& workspace, const Args& args) {
    return args[0].storage ? kernel(workspace, args)
                           : fill(workspace, args.result, 0, Role::result);
  };
}

Packed gather(Workspace& workspace, const Args& args) {
  const AroundAxis around(args[0].shape, args.options<AxisOptions>().axis);
  return take(workspace, args[0], around.length, around.inner, args[1], args.result.shape);
}

Packed gather_elements(Workspace& workspace, const Args& args) {
  const std::int64_t axis = args.options<AxisOptions>().axis;
  return gather_slices(workspace, args[0], by_element(workspace, args[0].shape, args[1], axis),
                       args.result.shape);
}

Packed gather_nd(Workspace& workspace, const Args& args) {
  const std::int64_t batch_dims = args.options<GatherNdOptions>().batch_dims;
  return gather_slices(workspace, args[0], by_tuple(workspace, args[0].shape, args[1], batch_dims),
                       args.result.shape);
}

Packed top_k(Workspace& workspace, const Args& args) {
  const Addresses addresses = by_element(workspace, args[0].shape, top_k_positions(workspace, args),
                                         args.options<TopKOptions>().axis);
  return gather_slices(workspace, args[0], addresses, args.result.shape);
}

Packed scatter_elements(Workspace& workspace, const Args& args) {
  if (!args[2].storage) return args[0];
  const auto& [axis, reduction] = args.options<ScatterOptions>();
  return scatter(workspace, args, by_element(workspace, args[0].shape, args[1], axis), reduction);
}

Packed scatter_nd(Workspace& workspace, const Args& args) {
  if (!args[2].storage) return args[0];
  return scatter(workspace, args, by_tuple(workspace, args[0].shape, args[1], 0),
                 args.options<ScatterNdOptions>().reduction);
}

}  // namespace

void add_indexing_kernels(Kernels& kernels) {
  kernels["gather"] = gathering(gather);
  kernels["gather_elements"] = gathering(gather_elements);
  kernels["gather_nd"] = gathering(gather_nd);
  kernels["scatter_elements"] = scatter_elements;
  kernels["scatter_nd"] = scatter_nd;
  kernels["top_k"] = top_k;
  kernels["top_k_positions"] = top_k_positions;
}

}  // namespace lockstep::gl
