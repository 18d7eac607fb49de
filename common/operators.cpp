#include <lockstep/create.h>
#include <lockstep/operators.h>

#include "common/text.h"

namespace lockstep {

Tensor Term::beside(const Term& other) const {
  if (!number_) return tensor_;
  require(!other.number_, "one of the two must be a tensor");
  return full(other.tensor_, {}, *number_, other.tensor_.dtype());
}

Tensor operator+(const Term& a, const Term& b) { return add(a.beside(b), b.beside(a)); }
Tensor operator-(const Term& a, const Term& b) { return sub(a.beside(b), b.beside(a)); }
Tensor operator*(const Term& a, const Term& b) { return mul(a.beside(b), b.beside(a)); }
Tensor operator/(const Term& a, const Term& b) { return div(a.beside(b), b.beside(a)); }
Tensor operator%(const Term& a, const Term& b) { return mod(a.beside(b), b.beside(a)); }
Tensor operator==(const Term& a, const Term& b) { return equal(a.beside(b), b.beside(a)); }
Tensor operator!=(const Term& a, const Term& b) { return not_equal(a.beside(b), b.beside(a)); }
Tensor operator<(const Term& a, const Term& b) { return less(a.beside(b), b.beside(a)); }
Tensor operator<=(const Term& a, const Term& b) { return less_equal(a.beside(b), b.beside(a)); }
Tensor operator>(const Term& a, const Term& b) { return greater(a.beside(b), b.beside(a)); }
Tensor operator>=(const Term& a, const Term& b) { return greater_equal(a.beside(b), b.beside(a)); }
Tensor operator&(const Term& a, const Term& b) { return logical_and(a.beside(b), b.beside(a)); }
Tensor operator|(const Term& a, const Term& b) { return logical_or(a.beside(b), b.beside(a)); }
Tensor operator^(const Term& a, const Term& b) { return logical_xor(a.beside(b), b.beside(a)); }

}  // namespace lockstep
