#include "engine_gl/memory/constant.h"

#include <cmath>

#include "common/base/numeric.h"
#include "common/base/text.h"
#include "common/tensor/read_only.h"

namespace lockstep::gl {
namespace {

/// Beyond the edge of a matrix, a panel has zeros.
HostTensor panels_of(const HostTensor& b, const Packing& stored, bool is_transposed,
                     const Shape& shape) {
  HostTensor panels({shape});
  const std::span<const float> from = b.values<float>();
  const std::span<float> to = panels.values<float>();
  const std::int64_t depth = shape[1];
  const std::int64_t width = shape[2];
  const std::int64_t columns = is_transposed ? stored.rows : stored.columns;
  const std::int64_t in_matrix = ceil_div(columns, width);
  const std::int64_t along = is_transposed ? 1 : columns;
  const std::int64_t across = is_transposed ? depth : 1;
  for (std::int64_t panel = 0; panel < shape[0]; ++panel) {
    const std::int64_t left = panel % in_matrix * width;
    const std::int64_t first = panel / in_matrix * depth * columns + left * across;
    for (std::int64_t k = 0; k < depth; ++k) {
      for (std::int64_t i = 0; i < std::min(width, columns - left); ++i)
        to[(panel * depth + k) * width + i] = from[first + k * along + i * across];
    }
  }
  return panels;
}

}  // namespace

Constant::Tensor Constant::make(const TensorSpec& spec, bool half, Values values) {
  const auto constant = std::make_shared<Constant>();
  constant->spec_ = spec;
  constant->is_half = half;
  constant->values_ = std::move(values);
  return {spec.shape, spec.dtype, constant};
}

Constant* Constant::behind(const Tensor& x) {
  auto* constant = dynamic_cast<Constant*>(x.storage.get());
  // A view may have taken padding for elements.
  const bool is_in_order = constant != nullptr && constant->is_on_host() &&
                           constant->spec_.shape.elements() == x.shape.elements() &&
                           same_packing(constant->spec_.shape, x.shape);
  return is_in_order ? constant : nullptr;
}

Constant::Tensor Constant::form(const std::string& name, const Shape& shape, bool half,
                                Values values) {
  std::weak_ptr<Backing>& known = forms_[name + to_string(shape)];
  if (std::shared_ptr<Backing> storage = known.lock())
    return {shape, spec_.dtype, std::move(storage)};
  Tensor made = make({shape, spec_.dtype}, half, std::move(values));
  static_cast<Constant&>(*made.storage).is_remade_ = true;
  known = made.storage;
  return made;
}

Constant::Tensor Constant::reshaped(const Shape& shape) {
  return form("reshaped", shape, is_half, [shape, values = values_] {
    const Graph::Listed source = values();
    return std::make_shared<HostTensor>(view_of(source, {shape, source->dtype()}));
  });
}

Constant::Tensor Constant::in_panels(const Shape& matrices, bool is_transposed,
                                     const Shape& panels) {
  return form(fmt::format("panels of {} {}", to_string(matrices), is_transposed), panels, is_half,
              [=, values = values_] {
                return std::make_shared<HostTensor>(
                    panels_of(*values(), Packing(matrices), is_transposed, panels));
              });
}

Constant::Tensor Constant::in_halves(const Tensor& self, bool may_round) {
  if (is_half) return self;
  const auto is_kept = [&](float value) {
    const float half = from_half(to_half(value));
    return may_round ? std::isfinite(half) == std::isfinite(value) : half == value;
  };
  const Graph::Listed source = values_();
  return std::ranges::all_of(source->values<float>(), is_kept)
             ? form("halves", spec_.shape, true, values_).as(self.shape)
             : self;
}

void Constant::hold(std::shared_ptr<Backing> lease) {
  held_ = std::move(lease);
  texture_ = &held_->texture();
  values_ = nullptr;
}

std::int64_t Constant::bytes() const { return Packing(spec_.shape).texels() * (is_half ? 8 : 16); }

}  // namespace lockstep::gl
