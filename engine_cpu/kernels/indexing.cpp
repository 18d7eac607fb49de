#include "common/ops/indexing.h"

#include <numeric>

#include "engine_cpu/kernels/take.h"
#include "engine_cpu/lanes.h"

namespace lockstep::cpu {
namespace {

constexpr std::int64_t nowhere = -1;

/// For each entry of some indices, the number of a slice of x, or `nowhere`.
struct Addresses {
  Dims slices;
  /// The elements of one slice.
  std::int64_t width = 1;
};

std::int64_t resolved(std::int64_t index, std::int64_t size) {
  return index < -size || index >= size ? nowhere : index + (index < 0 ? size : 0);
}

Addresses by_element(const Array& x, const Array& indices, std::int64_t given_axis) {
  const int axis = ElementAddressing(x.shape, indices.shape, given_axis).axis;
  Dims strides = strides_of(x.shape);
  const std::int64_t stride = std::exchange(strides[axis], 0);
  Addresses addresses{Dims(indices.shape.elements())};
  Dims at(strides.size());
  std::int64_t start = 0;
  const std::int32_t* next = data<std::int32_t>(indices);
  for (std::int64_t& address : addresses.slices) {
    const std::int64_t index = resolved(*next++, x.shape[axis]);
    address = index == nowhere ? nowhere : start + index * stride;
    for (int moved = x.shape.rank() - 1; moved >= 0; --moved) {
      start += strides[moved];
      if (++at[moved] < indices.shape[moved]) break;
      start -= std::exchange(at[moved], 0) * strides[moved];
    }
  }
  return addresses;
}

Addresses by_tuple(const Array& x, const Array& indices, std::int64_t batch_dims) {
  const TupleAddressing addressing(x.shape, indices.shape, batch_dims);
  Addresses addresses{Dims(addressing.tuples.elements()), addressing.width};
  const std::int32_t* next = data<std::int32_t>(indices);
  for (std::int64_t tuple = 0; tuple < std::ssize(addresses.slices); ++tuple) {
    std::int64_t& address = addresses.slices[tuple] = tuple / addressing.tuples_per_batch;
    for (const std::int64_t size : addressing.extents) {
      const std::int64_t index = resolved(*next++, size);
      address = address == nowhere || index == nowhere ? nowhere : address * size + index;
    }
  }
  return addresses;
}

Array gather(Workspace& workspace, const Args& args) {
  const AroundAxis around(args[0].shape, args.options<AxisOptions>().axis);
  const std::int32_t* indices = data<std::int32_t>(args[1]);
  return take(workspace, args[0], around, args[1].shape.elements(), args.result.shape, 0,
              [&](std::int64_t i) { return resolved(indices[i], around.length); });
}

Array gather_slices(Workspace& workspace, const Array& x, const Addresses& addresses,
                    const Shape& shape) {
  const AroundAxis around({x.shape.elements() / addresses.width, addresses.width}, 0);
  return take(workspace, x, around, std::ssize(addresses.slices), shape, 0,
              [&](std::int64_t i) { return addresses.slices[i]; });
}

template <class T>
void update_slices(const Array& y, const Addresses& addresses, const Array& updates, auto combine) {
  const T* next = data<T>(updates);
  for (const std::int64_t address : addresses.slices) {
    if (address != nowhere) {
      T* slice = data<T>(y) + address * addresses.width;
      std::transform(slice, slice + addresses.width, next, slice, combine);
    }
    next += addresses.width;
  }
}

Array scatter(Workspace& workspace, const Args& args, const Addresses& addresses,
              ScatterReduction reduction) {
  const Array updates = args[2];
  if (!updates.storage) return args[0];
  Array y = workspace.allocate(args.result);
  std::copy_n(data<std::byte>(args[0]), args.result.bytes(), data<std::byte>(y));
  with_element_type(y.dtype, [&]<class T>(T) {
    using Number = std::conditional_t<std::same_as<T, std::int32_t>, Wrapping, T>;
    switch (reduction) {
      case ScatterReduction::add: return update_slices<Number>(y, addresses, updates, std::plus());
      case ScatterReduction::mul:
        return update_slices<Number>(y, addresses, updates, std::multiplies());
      case ScatterReduction::min: return update_slices<T>(y, addresses, updates, smaller);
      case ScatterReduction::max: return update_slices<T>(y, addresses, updates, larger);
      default: return update_slices<T>(y, addresses, updates, [](T, T update) { return update; });
    }
  });
  return y;
}

Array top_k_positions(Workspace& workspace, const Args& args) {
  const auto& options = args.options<TopKOptions>();
  const Array x = args[0];
  const AroundAxis around(x.shape, options.axis);
  Array positions = workspace.allocate({args.result.shape, DType::int32});
  with_element_type(x.dtype, [&]<class T>(T) {
    workspace.in_parallel(around.outer * around.inner, around.length, [&](Share share) {
      std::vector<std::int32_t> order(around.length);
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
    return gather_slices(workspace, args[0],
                         by_element(args[0], args[1], args.options<AxisOptions>().axis),
                         args.result.shape);
  };
  kernels["gather_nd"] = [](Workspace& workspace, const Args& args) {
    return gather_slices(workspace, args[0],
                         by_tuple(args[0], args[1], args.options<GatherNdOptions>().batch_dims),
                         args.result.shape);
  };
  kernels["scatter_elements"] = [](Workspace& workspace, const Args& args) {
    const auto& options = args.options<ScatterOptions>();
    return scatter(workspace, args, by_element(args[0], args[1], options.axis), options.reduction);
  };
  kernels["scatter_nd"] = [](Workspace& workspace, const Args& args) {
    return scatter(workspace, args, by_tuple(args[0], args[1], 0),
                   args.options<ScatterNdOptions>().reduction);
  };
  kernels["top_k_positions"] = top_k_positions;
  kernels["top_k"] = [](Workspace& workspace, const Args& args) {
    const Array positions = top_k_positions(workspace, args);
    return gather_slices(workspace, args[0],
                         by_element(args[0], positions, args.options<TopKOptions>().axis),
                         args.result.shape);
  };
}

}  // namespace lockstep::cpu
