#include "engine_cpu/kernels/epilogue.h"

namespace lockstep::cpu {
namespace {

using Source = Chain::Source;

const Source the_product = Source::operand(0);

/// Whether the first link reads the product, and no other does.
bool starts_from_product(const Chain& chain) {
  const auto reads_it = [](const Chain::Link& link) {
    return std::ranges::count(link.sources, the_product) > 0;
  };
  return !chain.empty() && reads_it(chain.links[0]) &&
         std::ranges::count_if(chain.links, reads_it) == 1;
}

/// For when the product holds that link's result already.
void drop_first_link(Chain& chain) {
  chain.links.erase(chain.links.begin());
  for (Chain::Link& link : chain.links) {
    for (Source& source : link.sources) {
      if (source.kind == Source::Kind::link && --source.index < 0) source = the_product;
    }
  }
}

}  // namespace

Sequel::Sequel(const Args& args, Activation activation, float alpha) : Sequel() {
  then("add", args.optional(bias_operand));
  switch (activation) {
    case Activation::linear: break;
    case Activation::prelu: then("prelu", args[slope_operand]); break;
    case Activation::elu: last = chain.add("elu", {last}, EluOptions{alpha}); break;
    case Activation::leaky_relu:
      last = chain.add("leaky_relu", {last}, LeakyReluOptions{alpha});
      break;
    default: last = chain.add(name_of(activation), {last});
  }
  then(args);
}

Sequel& Sequel::then(std::string_view op, const std::optional<Array>& operand) {
  if (!operand) return *this;
  last = chain.add(op, {last, Source::operand(static_cast<int>(operands.size()))});
  operands.push_back(*operand);
  return *this;
}

Sequel& Sequel::then(const Chain& next, const std::vector<Array>& others) {
  std::vector<Source> given{last};
  for (const Array& x : others) {
    given.push_back(Source::operand(static_cast<int>(operands.size()), x.dtype));
    operands.push_back(x);
  }
  last = chain.add(next, given);
  return *this;
}

Sequel& Sequel::then(const Args& args) {
  own_operands = operands.size();
  if (args.chain == nullptr || args.chain->empty()) return *this;
  return then(*args.chain, collect<Array>(args.chained.subspan(1), Array::of));
}

Epilogue::Epilogue(Workspace& workspace, Sequel sequel, const Array& product,
                   std::int64_t columns) {
  Chain& chain = sequel.chain;
  const std::size_t links = chain.links.size();
  if (columns > 0) {
    if (starts_from_product(chain) && takes_as_bias(sequel, columns)) drop_first_link(chain);
    if (starts_from_product(chain) && takes_as_clamp(chain.links[0])) drop_first_link(chain);
  }
  if (chain.links.size() < links) workspace.paths.took("epilogue.registers");
  if (chain.empty()) return;
  workspace.paths.took("epilogue.rows");
  std::vector<Array> read(sequel.operands.size(), product);
  for (const Chain::Link& link : chain.links) {
    for (const Source& source : link.sources) {
      if (source.kind == Source::Kind::operand && source.index != the_product.index)
        read[source.index] = sequel.operands[source.index];
    }
  }
  rest_.emplace(workspace, chain, read, product);
}

bool Epilogue::takes_as_bias(const Sequel& sequel, std::int64_t columns) {
  const Chain::Link& link = sequel.chain.links[0];
  if (link.op->name != "add") return false;
  const Source& other = link.sources[link.sources[0] == the_product ? 1 : 0];
  if (other.kind != Source::Kind::operand || other == the_product) return false;
  const Array& bias = sequel.operands[other.index];
  if (bias.shape.elements() != columns || bias.shape.padded_to(Shape::max_rank)[-1] != columns)
    return false;
  bias_ = bias;
  return true;
}

bool Epilogue::takes_as_clamp(const Chain::Link& link) {
  const std::string& op = link.op->name;
  const auto [low, high] = op == "clip"    ? parameters_of(link)
                           : op == "relu"  ? std::array<double, 2>{0, high_}
                           : op == "relu6" ? std::array<double, 2>{0, 6}
                                           : std::array<double, 2>{NAN, NAN};
  if (std::isnan(low) || std::isnan(high)) return false;
  low_ = static_cast<float>(low);
  high_ = static_cast<float>(high);
  return true;
}

}  // namespace lockstep::cpu
