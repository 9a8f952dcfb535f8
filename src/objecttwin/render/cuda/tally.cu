// Comparing each window with its recorded view, as `Renderer.count` does.

// Gives the sum over a warp to its first lane.
template <typename T> __device__ T warp_sum(T value) {
  for (int step = WARP / 2; step; step /= 2) value += __shfl_down_sync(ALL_LANES, value, step);
  return value;
}

// Every render has as many blocks, whose warps take the window's rows in turn. The order of the sum
// is open, as on the CPU: render/kernels/tally.py says why it is exact.
extern "C" __global__ void tally(const Batch batch) {
  const int blocks = gridDim.x / batch.render_count;
  Render &render = batch.renders[blockIdx.x / blocks];
  const Canvas canvas = canvas_of(batch, render);
  const Box window = canvas.window;
  const int first_row = window.top + blockIdx.x % blocks * WARPS_A_BLOCK + threadIdx.x / WARP;
  if (first_row > window.bottom) return;  // the whole warp, or none of it

  const int lane = threadIdx.x % WARP;
  unsigned render_px = 0, overlap_px = 0;
  double error_m = 0;
  for (int v = first_row; v <= window.bottom; v += blocks * WARPS_A_BLOCK) {
    const float *recorded_m = render.recorded_m + (long long)v * render.width;
    const bool *support = render.support + (long long)v * render.width;
    for (int u = window.left + lane; u <= window.right; u += WARP) {
      const unsigned z = *canvas.at(u, v);
      if (z == EMPTY) continue;
      // By its bits, since CuPy has the GPU take the least floats for 0. NaN fails further on.
      if (__float_as_int(recorded_m[u]) <= 0) continue;
      const bool inside = support[u];
      const double behind_m = (double)__uint_as_float(z) - (double)recorded_m[u];
      if (!(behind_m <= (inside ? render.support_tolerance_m : render.tolerance_m))) continue;
      render_px++;
      if (inside) overlap_px++, error_m += fabs(behind_m);
    }
  }

  render_px = warp_sum(render_px), overlap_px = warp_sum(overlap_px), error_m = warp_sum(error_m);
  if (lane || !render_px) return;
  atomicAdd(&render.render_px, render_px);
  atomicAdd(&render.overlap_px, overlap_px);
  atomicAdd(&render.error_m, error_m);
}
