// For kernels that take indices.

// An address beyond every tensor, which also sorts after all others.
#define NOWHERE 0x7fffffff

// The index counted from the front, or NOWHERE.
int resolved(int index, int size) {
  if (index < 0) index += size;
  return index < 0 || index >= size ? NOWHERE : index;
}
