#include "common/ops/indexing.h"

#include <numeric>

#include "engine_cpu/kernels/take.h"
#include "engine_cpu/kernels/values.h"

namespace lockstep::cpu {
namespace {

constexpr std::int64_t nowhere = -1;

/// For each entry of some indices, the number of a slice of x, or `nowhere`.
struct Addresses {
  /// For a task.
  std::span<std::int64_t> slices() const { return {data<std::int64_t>(room), count}; }

  Array room;
  std::size_t count;
  /// The elements of one slice.
  std::int64_t width = 1;
};

/// A task calls `resolve(indices, slices)`.
Addresses addresses_from(Workspace& workspace, const Array& indices, std::size_t count,
                         std::int64_t width, auto resolve) {
  Addresses addresses{{}, count, width};
  addresses.room = workspace.ahead(indices, [&] {
    addresses.room = workspace.scratch<std::int64_t>(1, count);
    workspace.run([=] { resolve(data<std::int32_t>(indices), addresses.slices()); });
    return addresses.room;
  });
  return addresses;
}

std::int64_t resolved(std::int64_t index, std::int64_t size) {
  return index < -size || index >= size ? nowhere : index + (index < 0 ? size : 0);
}

Addresses by_element(Workspace& workspace, const Shape& x, const Array& indices,
                     std::int64_t given_axis) {
  const int axis = ElementAddressing(x, indices.shape, given_axis).axis;
  Dims strides = strides_of(x);
  const std::int64_t stride = std::exchange(strides[axis], 0);
  const auto resolve = [=, shape = indices.shape](const std::int32_t* next,
                                                  std::span<std::int64_t> slices) {
    std::array<std::int64_t, Shape::max_rank> at{};
    std::int64_t start = 0;
    for (std::int64_t& address : slices) {
      const std::int64_t index = resolved(*next++, x[axis]);
      address = index == nowhere ? nowhere : start + index * stride;
      for (int moved = x.rank() - 1; moved >= 0; --moved) {
        start += strides[moved];
        if (++at[moved] < shape[moved]) break;
        start -= std::exchange(at[moved], 0) * strides[moved];
      }
    }
  };
  return addresses_from(workspace, indices, indices.shape.elements(), 1, resolve);
}

Addresses by_tuple(Workspace& workspace, const Shape& x, const Array& indices,
                   std::int64_t batch_dims) {
  const TupleAddressing addressing(x, indices.shape, batch_dims);
  const auto resolve = [=](const std::int32_t* next, std::span<std::int64_t> slices) {
    for (std::int64_t tuple = 0; tuple < std::ssize(slices); ++tuple) {
      std::int64_t& address = slices[tuple] = tuple / addressing.tuples_per_batch;
      for (const std::int64_t size : addressing.extents) {
        const std::int64_t index = resolved(*next++, size);
        address = address == nowhere || index == nowhere ? nowhere : address * size + index;
      }
    }
  };
  return addresses_from(workspace, indices, addressing.tuples.elements(), addressing.width,
                        resolve);
}

Array gather(Workspace& workspace, const Args& args) {
  const AroundAxis around(args[0].shape, args.options<AxisOptions>().axis);
  return take(workspace, args[0], around, args[1].shape.elements(), args.result.shape, 0,
              [around, indices = args[1]](std::int64_t i) {
                return resolved(data<std::int32_t>(indices)[i], around.length);
              });
}

Array gather_slices(Workspace& workspace, const Array& x, const Addresses& addresses,
                    const Shape& shape) {
  const AroundAxis around({x.shape.elements() / addresses.width, addresses.width}, 0);
  return take(workspace, x, around, addresses.count, shape, 0,
              [addresses](std::int64_t i) { return addresses.slices()[i]; });
}

template <class T>
void update_slices(const Array& y, const Addresses& addresses, const Array& updates, auto combine) {
  const T* next = data<T>(updates);
  for (const std::int64_t address : addresses.slices()) {
    if (address != nowhere) {
      T* slice = data<T>(y) + address * addresses.width;
      std::transform(slice, slice + addresses.width, next, slice, combine);
    }
    next += addresses.width;
  }
}

void update(const Array& y, const Addresses& addresses, const Array& updates,
            ScatterReduction reduction) {
  with_element_type(y.dtype, [&]<class T>(T) {
    using Number = std::conditional_t<std::same_as<T, std::int32_t>, Wrapping, T>;
    switch (reduction) {
      case ScatterReduction::add: return update_slices<Number>(y, addresses, updates, std::plus());
      case ScatterReduction::mul:
        return update_slices<Number>(y, addresses, updates, std::multiplies());
      case ScatterReduction::min: return update_slices<T>(y, addresses, updates, smaller);
      case ScatterReduction::max: return update_slices<T>(y, addresses, updates, larger);
      default: return update_slices<T>(y, addresses, updates, [](T, T next) { return next; });
    }
  });
}

Array scatter(Workspace& workspace, const Args& args, const Addresses& addresses,
              ScatterReduction reduction) {
  if (!args[2].storage) return args[0];
  Array y = workspace.allocate(args.result);
  workspace.run([=, x = args[0], updates = args[2]] {
    std::copy_n(data<std::byte>(x), x.storage->bytes(), data<std::byte>(y));
    update(y, addresses, updates, reduction);
  });
  return y;
}

Array top_k_positions(Workspace& workspace, const Args& args) {
  const auto& options = args.options<TopKOptions>();
  const Array x = args[0];
  const AroundAxis around(x.shape, options.axis);
  Array positions = workspace.allocate({args.result.shape, DType::int32});
  const std::int64_t lines = around.outer * around.inner;
  const Array room =
      workspace.scratch<std::int32_t>(workspace.shares_of(lines, around.length), around.length);
  with_element_type(x.dtype, [&]<class T>(T) {
    workspace.in_parallel(lines, around.length, [=](Share share) {
      const std::span order(data<std::int32_t>(room) + share.number * around.length, around.length);
      for (std::int64_t line = share.first; line < share.end; ++line) {
        const auto [slab, offset] = std::div(line, around.inner);
        const T* values = data<T>(x) + slab * around.length * around.inner + offset;
        const auto beats = [&](std::int32_t a, std::int32_t b) {
          if (!options.largest) std::swap(a, b);
          return displaces<std::greater<>>(values[a * around.inner], values[b * around.inner]);
        };
        std::iota(order.begin(), order.end(), 0);
        std::ranges::partial_sort(
            order, order.begin() + options.k,
            [&](std::int32_t a, std::int32_t b) { return a < b ? !beats(b, a) : beats(a, b); });
        for (std::int64_t rank = 0; rank < options.k; ++rank)
          data<std::int32_t>(positions)[(slab * options.k + rank) * around.inner + offset] =
              order[rank];
      }
    });
  });
  return positions;
}

}  // namespace

void add_indexing_kernels(Kernels& kernels) {
  kernels["gather"] = gather;
  kernels["gather_elements"] = [](Workspace& workspace, const Args& args) {
    return gather_slices(
        workspace, args[0],
        by_element(workspace, args[0].shape, args[1], args.options<AxisOptions>().axis),
        args.result.shape);
  };
  kernels["gather_nd"] = [](Workspace& workspace, const Args& args) {
    return gather_slices(
        workspace, args[0],
        by_tuple(workspace, args[0].shape, args[1], args.options<GatherNdOptions>().batch_dims),
        args.result.shape);
  };
  kernels["scatter_elements"] = [](Workspace& workspace, const Args& args) {
    const auto& options = args.options<ScatterOptions>();
    return scatter(workspace, args, by_element(workspace, args[0].shape, args[1], options.axis),
                   options.reduction);
  };
  kernels["scatter_nd"] = [](Workspace& workspace, const Args& args) {
    return scatter(workspace, args, by_tuple(workspace, args[0].shape, args[1], 0),
                   args.options<ScatterNdOptions>().reduction);
  };
  kernels["top_k_positions"] = top_k_positions;
  kernels["top_k"] = [](Workspace& workspace, const Args& args) {
    const Array positions = top_k_positions(workspace, args);
    return gather_slices(
        workspace, args[0],
        by_element(workspace, args[0].shape, positions, args.options<TopKOptions>().axis),
        args.result.shape);
  };
}

}  // namespace lockstep::cpu
