#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

Wire integer_gemm(const Site& n) {
  const auto operand = [&](std::size_t position, const char* transposes) {
    return permuted(n[position], n.flag(transposes) ? Dims{1, 0} : Dims{0, 1});
  };
  const auto scaled = [&](const Wire& x, const char* factor) {
    return exact("mul", {x, x.like(n.number(factor, 1))});
  };
  const Wire y = scaled(matrix_product(operand(0, "transA"), operand(1, "transB")), "alpha");
  return n.optional(2) ? exact("add", {y, scaled(n[2], "beta")}) : y;
}

Wire lower_gemm(const Site& n) {
  if (!n[0].is_float()) return integer_gemm(n);
  const double alpha = n.number("alpha", 1);
  const double beta = n.number("beta", 1);
  const MatmulOptions options{n.flag("transA"), n.flag("transB")};
  Wire bias = beta == 0 ? Wire() : n.optional(2);
  if (bias && beta != 1) bias = bias * beta;
  if (alpha == 1 && !options.transpose_a) {
    if (Wire y = packed_matmul(n[0], n[1], options.transpose_b, bias)) return y;
  }
  if (alpha == 1) return op("matmul", {n[0], n[1], bias}, options);
  return plus(op("matmul", {n[0], n[1]}, options) * alpha, bias);
}

/// A vector of the left operand's scales or zero points runs down its rows.
Wire by_row(const Wire& parameter) {
  return parameter && parameter.rank() == 1 ? along(parameter, 0, 2) : parameter;
}

Wire integer_matmul(const Wire& a, const Wire& a_zero, const Wire& b, const Wire& b_zero) {
  if (b.rank() == 2) {
    if (Wire sums = byte_matmul(a, b, false).exactly(a, a_zero, b, b_zero)) return sums;
  }
  const Wire left = (a_zero ? a - by_row(a_zero) : a).as(ElementType::int32);
  const Wire right = (b_zero ? b - b_zero : b).as(ElementType::int32);
  const std::int64_t results = matrix_product(as_float(a), as_float(b)).shape().elements();
  const bool is_small =
      results * a.size(-1) <= most_integer_terms && std::max(a.rank(), b.rank()) < Shape::max_rank;
  return is_small && !a.builder->is_literal()
             ? matrix_product(left, right)
             : integer_product(left, right, a.size(-1), matrix_product);
}

Wire lower_quantised_matmul(const Site& n) {
  const Wire sums = integer_matmul(n[0], n[2], n[3], n[5]);
  guard_against_halves(sums);
  return quantised(as_float(sums) * (by_row(n[1]) * n[4] / by_row(n[6])), by_row(n[7]), n[7].type);
}

/// An operand of Einsum, with a letter for each axis.
struct Labelled {
  /// Takes the diagonal of any letter that comes twice, and sums over those not in `wanted`.
  void keep_only(std::string_view wanted) {
    for (int axis = static_cast<int>(letters.size()); axis-- > 0;) {
      const auto first = static_cast<int>(letters.find(letters[axis]));
      if (first == axis && wanted.find(letters[axis]) != std::string_view::npos) continue;
      if (first != axis) {
        require(wire.size(first) == wire.size(axis), "a diagonal needs axes of one size");
        const auto places = [&](int at) { return iota(wire, wire.size(at), at, wire.rank()); };
        wire = where(binary("equal", places(first), places(axis)), wire, wire.like(0));
      }
      wire = exact("sum", {wire}, ReduceOptions{Dims{axis}});
      letters.erase(axis, 1);
    }
  }
  /// Each axis of size 1 takes the size that the other operand has for its letter.
  void broadcast_to(const Labelled& other) {
    Dims shape = wire.shape();
    for (const char letter : letters) {
      if (other.has(letter) && shape[axis_of(letter)] == 1)
        shape[axis_of(letter)] = other.wire.size(other.axis_of(letter));
    }
    wire = expanded(wire, shape);
  }
  Dims sizes_of(std::string_view some) const {
    return collect<std::int64_t>(some, [&](char letter) { return wire.size(axis_of(letter)); });
  }
  Wire in_order(std::string_view order) const {
    return permuted(wire,
                    collect<std::int64_t>(order, [&](char letter) { return axis_of(letter); }));
  }
  std::int64_t axis_of(char letter) const {
    require(has(letter), "no input has the axis {}", quote({&letter, 1}));
    return static_cast<std::int64_t>(letters.find(letter));
  }
  bool has(char letter) const { return letters.find(letter) != std::string::npos; }

  Wire wire;
  std::string letters;
};

/// One batched matmul. `later` has the letters that are still needed.
Labelled contracted(Labelled a, Labelled b, const std::string& later) {
  a.keep_only(later + b.letters);
  b.keep_only(later + a.letters);
  a.broadcast_to(b);
  b.broadcast_to(a);
  std::string batch;
  std::string rows;
  std::string inner;
  std::string columns;
  for (const char letter : a.letters)
    (!b.has(letter) ? rows : later.find(letter) == std::string::npos ? inner : batch) += letter;
  for (const char letter : b.letters) columns += a.has(letter) ? "" : std::string{letter};
  const auto as_matrices = [&](const Labelled& x, const std::string& down,
                               const std::string& across) {
    const auto count = [&](const std::string& some) { return Shape(x.sizes_of(some)).elements(); };
    return reshaped(x.in_order(batch + down + across), {count(batch), count(down), count(across)});
  };
  require(a.sizes_of(batch + inner) == b.sizes_of(batch + inner),
          "its inputs differ in the size of an axis");
  const Wire matrices = matrix_product(as_matrices(a, rows, inner), as_matrices(b, inner, columns));
  Dims shape = a.sizes_of(batch);
  for (const Dims& more : {a.sizes_of(rows), b.sizes_of(columns)})
    shape.insert(shape.end(), more.begin(), more.end());
  return {reshaped(matrices, shape), batch + rows + columns};
}

/// Puts digits in the place of `...`, the last for the last axis that it stands for.
std::string spelt_out(std::string term, std::size_t dotted) {
  const std::size_t dots = term.find("...");
  constexpr std::string_view digits = "012345";
  require(dots == std::string::npos || dotted <= digits.size(), "an input has too few axes");
  return dots == std::string::npos ? term
                                   : term.replace(dots, 3, digits.substr(digits.size() - dotted));
}

Wire lower_einsum(const Site& n) {
  require(n.attribute("equation").texts.size() == 1, "it lacks the attribute equation");
  std::string equation = n.attribute("equation").texts[0];
  std::erase(equation, ' ');
  const std::size_t arrow = std::min(equation.find("->"), equation.size());
  std::vector<Labelled> operands;
  std::string all;
  for (std::size_t start = 0; start <= arrow;) {
    const std::size_t end = std::min(equation.find(',', start), arrow);
    const Wire& x = n[operands.size()];
    const std::string letters =
        spelt_out(equation.substr(start, end - start), x.rank() + 3 - (end - start));
    require(std::ssize(letters) == x.rank(), "{} does not fit {}", quote(letters),
            to_string(x.spec()));
    all += operands.emplace_back(Labelled{x, letters}).letters;
    start = end + 1;
  }
  require(operands.size() == n.operands.size(), "its equation is not for {} inputs",
          n.operands.size());
  std::string dotted;
  std::string single;
  for (const char letter : std::set(all.begin(), all.end())) {
    if (letter <= '9') dotted += letter;
    if (letter > '9' && std::ranges::count(all, letter) == 1) single += letter;
  }
  const std::string result = arrow == equation.size()
                                 ? dotted + single
                                 : spelt_out(equation.substr(arrow + 2), dotted.size());
  Labelled total = operands[0];
  all.erase(0, total.letters.size());
  for (const Labelled& next : std::span(operands).subspan(1))
    total = contracted(total, next, result + all.erase(0, next.letters.size()));
  total.keep_only(result);
  return total.in_order(result);
}

}  // namespace

Wire matrix_product(const Wire& a, const Wire& b) {
  if (a.is_float()) return op("matmul", {a, b}, MatmulOptions{});
  const Shape shape = matrix_product(as_float(a), as_float(b)).shape();
  const Wire left = reshaped(a, a.shape().padded_to(std::max(a.rank(), 2)));
  const Wire right = b.rank() == 1 ? with_axis(b, 1) : b;
  const Wire terms =
      exact("mul", {with_axis(left, left.rank()), with_axis(right, right.rank() - 2)});
  return reshaped(exact("sum", {terms}, ReduceOptions{Dims{-2}}), shape);
}

void add_products(Lowerings& table) {
  table["MatMul"] = [](const Site& n) {
    const Wire packed = packed_matmul(n[0], n[1], false, {});
    return packed ? packed : matrix_product(n[0], n[1]);
  };
  table["Gemm"] = lower_gemm;
  table["MatMulInteger"] = [](const Site& n) {
    return integer_matmul(n[0], n.optional(2), n[1], n.optional(3));
  };
  table["QLinearMatMul"] = lower_quantised_matmul;
  table["Einsum"] = lower_einsum;
}

}  // namespace lockstep::lowering
