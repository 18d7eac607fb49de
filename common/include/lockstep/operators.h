#pragma once

// Operators, and numbers in the place of tensors. Each is the op that its comment names.

#include <lockstep/ops.h>

namespace lockstep {

/// A tensor, or a number beside one. A number takes that tensor's dtype and engine; one that the
/// dtype cannot hold, as in `int32 * 0.5`, throws InvalidArgument.
class Term {
 public:
  Term(Tensor tensor) : tensor_(std::move(tensor)) {}
  Term(double number) : number_(number) {}

  /// Itself as a tensor. Throws InvalidArgument if both are numbers.
  Tensor beside(const Term& other) const;
  /// Runs the op of this name on the two.
  static Tensor apply(std::string_view op, const Term& a, const Term& b) {
    return run_op(op, {a.beside(b), b.beside(a)});
  }

 private:
  Tensor tensor_;
  std::optional<double> number_;
};

/// `add`
inline Tensor operator+(const Term& a, const Term& b) { return Term::apply("add", a, b); }
/// `sub`
inline Tensor operator-(const Term& a, const Term& b) { return Term::apply("sub", a, b); }
/// `mul`
inline Tensor operator*(const Term& a, const Term& b) { return Term::apply("mul", a, b); }
/// `div`
inline Tensor operator/(const Term& a, const Term& b) { return Term::apply("div", a, b); }
/// `mod`
inline Tensor operator%(const Term& a, const Term& b) { return Term::apply("mod", a, b); }
/// `equal`
inline Tensor operator==(const Term& a, const Term& b) { return Term::apply("equal", a, b); }
/// `not_equal`
inline Tensor operator!=(const Term& a, const Term& b) { return Term::apply("not_equal", a, b); }
/// `less`
inline Tensor operator<(const Term& a, const Term& b) { return Term::apply("less", a, b); }
/// `less_equal`
inline Tensor operator<=(const Term& a, const Term& b) { return Term::apply("less_equal", a, b); }
/// `greater`
inline Tensor operator>(const Term& a, const Term& b) { return Term::apply("greater", a, b); }
/// `greater_equal`
inline Tensor operator>=(const Term& a, const Term& b) {
  return Term::apply("greater_equal", a, b);
}
/// `logical_and`
inline Tensor operator&(const Term& a, const Term& b) { return Term::apply("logical_and", a, b); }
/// `logical_or`
inline Tensor operator|(const Term& a, const Term& b) { return Term::apply("logical_or", a, b); }
/// `logical_xor`
inline Tensor operator^(const Term& a, const Term& b) { return Term::apply("logical_xor", a, b); }
/// `neg`
inline Tensor operator-(const Tensor& x) { return neg(x); }
/// `logical_not`
inline Tensor operator!(const Tensor& x) { return logical_not(x); }

// Tensors never change: each of these points `a` at a new one, and leaves its copies as they were.
inline Tensor& operator+=(Tensor& a, const Term& b) { return a = a + b; }
inline Tensor& operator-=(Tensor& a, const Term& b) { return a = a - b; }
inline Tensor& operator*=(Tensor& a, const Term& b) { return a = a * b; }
inline Tensor& operator/=(Tensor& a, const Term& b) { return a = a / b; }

// These ops have no operator, and take a number on either side too.
inline Tensor pow(const Term& a, const Term& b) { return Term::apply("pow", a, b); }
inline Tensor minimum(const Term& a, const Term& b) { return Term::apply("minimum", a, b); }
inline Tensor maximum(const Term& a, const Term& b) { return Term::apply("maximum", a, b); }
inline Tensor floor_div(const Term& a, const Term& b) { return Term::apply("floor_div", a, b); }
inline Tensor atan2(const Term& a, const Term& b) { return Term::apply("atan2", a, b); }
/// Either choice, but not both, may be a number.
inline Tensor where(const Tensor& cond, const Term& a, const Term& b) {
  return where(cond, a.beside(b), b.beside(a));
}

}  // namespace lockstep
