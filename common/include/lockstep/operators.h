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

 private:
  Tensor tensor_;
  std::optional<double> number_;
};

/// `add`
Tensor operator+(const Term& a, const Term& b);
/// `sub`
Tensor operator-(const Term& a, const Term& b);
/// `mul`
Tensor operator*(const Term& a, const Term& b);
/// `div`
Tensor operator/(const Term& a, const Term& b);
/// `mod`
Tensor operator%(const Term& a, const Term& b);
/// `equal`
Tensor operator==(const Term& a, const Term& b);
/// `not_equal`
Tensor operator!=(const Term& a, const Term& b);
/// `less`
Tensor operator<(const Term& a, const Term& b);
/// `less_equal`
Tensor operator<=(const Term& a, const Term& b);
/// `greater`
Tensor operator>(const Term& a, const Term& b);
/// `greater_equal`
Tensor operator>=(const Term& a, const Term& b);
/// `logical_and`
Tensor operator&(const Term& a, const Term& b);
/// `logical_or`
Tensor operator|(const Term& a, const Term& b);
/// `logical_xor`
Tensor operator^(const Term& a, const Term& b);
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
inline Tensor pow(const Term& a, const Term& b) { return pow(a.beside(b), b.beside(a)); }
inline Tensor minimum(const Term& a, const Term& b) { return minimum(a.beside(b), b.beside(a)); }
inline Tensor maximum(const Term& a, const Term& b) { return maximum(a.beside(b), b.beside(a)); }
inline Tensor floor_div(const Term& a, const Term& b) {
  return floor_div(a.beside(b), b.beside(a));
}
inline Tensor atan2(const Term& a, const Term& b) { return atan2(a.beside(b), b.beside(a)); }
/// Either choice, but not both, may be a number.
inline Tensor where(const Tensor& cond, const Term& a, const Term& b) {
  return where(cond, a.beside(b), b.beside(a));
}

}  // namespace lockstep
