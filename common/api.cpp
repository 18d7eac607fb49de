#include <lockstep/engine.h>
#include <lockstep/ops.h>

#include "common/text.h"

namespace lockstep {
namespace {

Tensor call(std::string_view op, std::initializer_list<Tensor> operands,
            const std::any& options = NoOptions{}) {
  require(static_cast<bool>(*operands.begin()), "{}: the first operand holds no tensor", op);
  return operands.begin()->engine().run(builtin_ops().at(op), operands, options);
}

}  // namespace

Tensor exp(const Tensor& x) { return call("exp", {x}); }
Tensor log(const Tensor& x) { return call("log", {x}); }
Tensor relu(const Tensor& x) { return call("relu", {x}); }

Tensor add(const Tensor& a, const Tensor& b) { return call("add", {a, b}); }
Tensor sub(const Tensor& a, const Tensor& b) { return call("sub", {a, b}); }
Tensor mul(const Tensor& a, const Tensor& b) { return call("mul", {a, b}); }
Tensor div(const Tensor& a, const Tensor& b) { return call("div", {a, b}); }

Tensor sum(const Tensor& x, const ReduceOptions& options) { return call("sum", {x}, options); }

Tensor matmul(const Tensor& a, const Tensor& b, const MatmulOptions& options, const Fused& fused) {
  return call("matmul", {a, b, fused.bias, fused.slope}, options);
}

Tensor conv2d(const Tensor& x, const Tensor& w, const Conv2dOptions& options, const Fused& fused) {
  return call("conv2d", {x, w, fused.bias, fused.slope}, options);
}

Tensor reshape(const Tensor& x, const Dims& shape) {
  return call("reshape", {x}, ShapeOptions{shape});
}
Tensor transpose(const Tensor& x, const TransposeOptions& options) {
  return call("transpose", {x}, options);
}

}  // namespace lockstep
