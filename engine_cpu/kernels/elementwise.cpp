#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {
namespace {

/// A chain of one link.
Array elementwise(Workspace& workspace, const Args& args) {
  const std::vector<Array> operands = args.all();
  if (args.op.name == "cast" && operands[0].dtype == args.result.dtype) return operands[0];
  Chain::Link link{&args.op, {}, args.any_options, args.result.dtype};
  for (const Array& x : operands)
    link.sources.push_back(Chain::Source::operand(std::ssize(link.sources), x.dtype));
  return map(workspace, {{std::move(link)}}, operands, args.result);
}

}  // namespace

void add_elementwise_kernels(Kernels& kernels) {
  for (const Op& op : builtin_ops().all()) {
    if (op.is_elementwise) kernels[op.name] = elementwise;
  }
}

}  // namespace lockstep::cpu
