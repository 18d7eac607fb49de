#pragma once

#include <lockstep/graph.h>

#include "common/engine/kernel_table.h"
#include "engine_gl/memory/texture_pool.h"

namespace lockstep::gl {

/// A constant of a graph that is being compiled. It stays on the host until a draw needs it, so
/// that another form of it takes no program to make, and no texture for the first form.
class Constant final : public Backing {
 public:
  using Tensor = View<Backing>;
  using Values = std::function<Graph::Listed()>;

  /// What `values` refers to must last until `hold`.
  static Tensor make(const TensorSpec& spec, bool half, Values values);
  /// Null unless the tensor has the elements of one in their order, and they are still on the host.
  static Constant* behind(const Tensor& x);

  // Each gives the same texture whenever it is asked the same, as by each turn of an unrolled loop.

  Tensor reshaped(const Shape& shape);
  /// What kernels/panels.glsl makes of it, seen as `matrices`.
  Tensor in_panels(const Shape& matrices, bool is_transposed, const Shape& panels);
  /// It stays as it is if a finite value would overflow; or be rounded, unless it `may_round`.
  Tensor in_halves(const Tensor& self, bool may_round);

  bool is_on_host() const { return values_ != nullptr; }
  bool is_remade() const { return is_remade_; }
  Graph::Listed values() const { return values_(); }
  /// Takes the texture that its values have been written to.
  void hold(std::shared_ptr<Backing> lease);

  std::int64_t bytes() const override;

 private:
  Tensor form(const std::string& name, const Shape& shape, bool half, Values values);

  TensorSpec spec_;
  Values values_;
  bool is_remade_ = false;
  std::map<std::string, std::weak_ptr<Backing>> forms_;
  std::shared_ptr<Backing> held_;
};

}  // namespace lockstep::gl
