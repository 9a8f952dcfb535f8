// Projecting vertices, and making room for the pixels that they can touch.

// As in render/kernels/triangles.py.
constexpr double NEAR_PLANE_M = 0.01, CLIP_M = NEAR_PLANE_M * (1 - 1e-6), LEAST_Z_M = 1e-12;
constexpr double STEPS_PER_PX = 1 << 28, SLACK_PX = 0.01;

constexpr int COARSE_BITS = 9, COARSE_PER_PX = 1 << COARSE_BITS;
// Within these, integers can stand in for a point, and no weight of a face's corner underflows.
constexpr double TAME_PX = 1 << 20, TAME_M = 1e30;
// Any other point has WILD as its coarse u, and as its v tells if it is short of the near plane.
constexpr int WILD = -0x7fffffff;

__device__ double snapped(double px) { return rint(px * STEPS_PER_PX) * (1 / STEPS_PER_PX); }

__device__ double dot(const double *row, const double *vertex) {
  return row[0] * __ldg(vertex) + row[1] * __ldg(vertex + 1) + row[2] * __ldg(vertex + 2) + row[3];
}

__device__ double camera_z(const double *row, const double *vertex) {
  double z = dot(row, vertex);
  return fabs(z) < LEAST_Z_M ? LEAST_Z_M : z;
}

// Rounds to an odd step unless it is exact, so that it passes no pixel's centre.
__device__ int coarsened(double px) {
  constexpr int dropped = 28 - COARSE_BITS;
  long long steps = (long long)(px * STEPS_PER_PX);
  return (int)(steps >> dropped) | ((steps & ((1 << dropped) - 1)) != 0);
}

// Gives the pixels whose centres lie between two places.
__device__ Box pixels_between(Coarse low, Coarse high) {
  return {(low.u + COARSE_PER_PX - 1) >> COARSE_BITS, (low.v + COARSE_PER_PX - 1) >> COARSE_BITS,
          high.u >> COARSE_BITS, high.v >> COARSE_BITS};
}

// Fills in the points, and widens each render's window to hold them.
extern "C" __global__ void project(const Batch batch) {
  if (blockIdx.x == 0 && threadIdx.x == 0) *batch.counters = {0, 0, 0};
  Render &render = batch.renders[render_of_block<&Render::first_vertex_block>(batch)];
  double rows[3][4];
  for (int row = 0; row < 3; row++)
    for (int column = 0; column < 4; column++) rows[row][column] = render.projection[row][column];
  const double cx = snapped(render.projection[3][0]), cy = snapped(render.projection[3][1]);
  const Box image = {0, 0, render.width - 1, render.height - 1};
  const long long first = (long long)(blockIdx.x - render.first_vertex_block) * VERTICES_A_BLOCK;
  const int count = (int)lesser<long long>(render.vertex_count - first, VERTICES_A_BLOCK);
  const double *vertices = render.vertices + 3 * first;
  Point *points = batch.points + (long long)blockIdx.x * VERTICES_A_BLOCK;

  Box reach = {image.right + 1, image.bottom + 1, -1, -1};
  for (int at = threadIdx.x; at < count; at += BLOCK) {
    const double *vertex = vertices + 3 * at;
    double z = camera_z(rows[2], vertex), inverse_z = 1 / z;
    double u = snapped(dot(rows[0], vertex) * inverse_z) + cx;
    double v = snapped(dot(rows[1], vertex) * inverse_z) + cy;
    Coarse coarse = {WILD, z < CLIP_M};
    if (z >= CLIP_M && z < TAME_M && fabs(u) < TAME_PX && fabs(v) < TAME_PX) {
      coarse = {coarsened(u), coarsened(v)};
      reach = union_of(reach, pixels_between(coarse, coarse));
    } else if (z == z) {
      reach = image;
    }
    points[at] = {u, v, inverse_z, coarse};
  }

  if ((int)threadIdx.x / WARP * WARP >= count) return;  // the whole warp, or none of it
  for (int step = WARP / 2; step; step /= 2)
    reach = union_of(reach, {__shfl_down_sync(ALL_LANES, reach.left, step),
                             __shfl_down_sync(ALL_LANES, reach.top, step),
                             __shfl_down_sync(ALL_LANES, reach.right, step),
                             __shfl_down_sync(ALL_LANES, reach.bottom, step)});
  if (threadIdx.x % WARP) return;
  reach = overlap(reach, image);
  atomicMin(&render.window.left, reach.left);
  atomicMin(&render.window.top, reach.top);
  atomicMax(&render.window.right, reach.right);
  atomicMax(&render.window.bottom, reach.bottom);
}

// Gives each window its place in the depth buffer: a thread for each render.
extern "C" __global__ void place(const Batch batch) {
  int index = blockIdx.x * BLOCK + threadIdx.x;
  if (index >= batch.render_count) return;
  Render &render = batch.renders[index];
  if (is_empty(render.window)) render.window = {0, 0, -1, -1};
  unsigned long long rows = render.window.bottom - render.window.top + 1;
  unsigned long long columns = render.window.right - render.window.left + 1;
  render.first_pixel = atomicAdd(&batch.counters->pixels, rows * columns);
}

extern "C" __global__ void clear(const Batch batch) {
  const long long count = batch.counters->pixels, threads = (long long)gridDim.x * BLOCK;
  for (long long at = blockIdx.x * BLOCK + threadIdx.x; at < count; at += threads)
    batch.depth[at] = EMPTY;
}
