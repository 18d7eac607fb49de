#include "fuzz/reference/families.h"

namespace lockstep::fuzz {
namespace {

Expected reshape(const Operands& in, const ShapeOptions& options) {
  Index sizes(options.shape.begin(), options.shape.end());
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    if (sizes[axis] == -1) sizes[axis] = in[0].sizes.product() / sizes.with(axis, 1).product();
  }
  return {sizes, in[0].dtype,
          [=, &in](const Index& at) { return in[0].values.at(flat_index(at, sizes)); }};
}

Expected transpose(const Operands& in, const TransposeOptions& options) {
  Index sources;
  Index sizes;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    sources.push(options.perm ? options.perm->at(axis) : -1 - axis);
    sizes.push(in[0].sizes[sources[axis]]);
  }
  return {sizes, in[0].dtype, [=, &in](const Index& at) {
            Index source = at;
            for (int axis = 0; axis < at.rank(); ++axis) source[sources[axis]] = at[axis];
            return in[0].at(source);
          }};
}

}  // namespace

void add_movement_references(References& references) {
  references["reshape"] = define_reference<ShapeOptions>("exact", reshape);
  references["transpose"] = define_reference<TransposeOptions>("exact", transpose);
}

}  // namespace lockstep::fuzz
