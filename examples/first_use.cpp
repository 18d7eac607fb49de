#include <iostream>

#include <lockstep/lockstep.h>

int main() {
  const auto gpu = lockstep::make_gl_engine();
  const auto x = lockstep::tensor(gpu, {2, 2}, {1, -2, 3, 4});
  const auto y = relu(matmul(x, x) + 1);
  std::cout << y << "\nsum: " << sum(y).item() << "\n";
}
