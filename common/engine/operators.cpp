#include <lockstep/engine.h>
#include <lockstep/operators.h>

#include "common/base/text.h"

namespace lockstep {

Tensor Term::beside(const Term& other) const {
  if (!number_) return tensor_;
  require(!other.number_, "one of the two must be a tensor");
  HostTensor value({{}, other.tensor_.dtype()});
  value.set(0, *number_);
  return other.tensor_.engine().upload_exactly(value);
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
