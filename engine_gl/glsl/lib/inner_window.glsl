// For partial products, of shape [batch, window, rows, columns].

uniform ivec4 u_batch_sizes;
uniform int u_window;
uniform int u_depth_blocks;

// Blocks `first` up to `end` of the inner axis, of the matrices at `outer`.
struct Window {
  ivec4 outer;
  int first;
  int end;
};

Window window_of(Position at) {
  int first = at.outer.w * u_window;
  return Window(unflatten(at.outer.z, u_batch_sizes), first, min(first + u_window, u_depth_blocks));
}
