// What the kernels share. `kernels.py` joins the files, defines the sizes, and mirrors `Render` and
// `Batch`. Nothing is included, so that NVRTC needs no headers.

constexpr int WARP = 32, WARPS_A_BLOCK = BLOCK / WARP;
constexpr unsigned ALL_LANES = 0xffffffffu;
// A pixel holds its float32 depth's bits, which for positive numbers are in the depths' order.
constexpr unsigned EMPTY = 0x7f800000u;

// Pixels from (left, top) to (right, bottom), both included.
struct Box {
  int left, top, right, bottom;
};

// One mesh, at one placement, before one camera.
struct Render {
  double projection[4][4];
  const double *vertices;
  const int *faces;
  const float *recorded_m;
  const bool *support;
  double tolerance_m, support_tolerance_m;
  int vertex_count, face_count, height, width;
  int first_vertex_block, first_face_block;
  // The kernels fill in the rest. The window starts empty, and the sums at 0.
  Box window;
  unsigned long long first_pixel;
  unsigned render_px, overlap_px;
  double error_m;
};

// A place in the image, in 512ths of a pixel: exact if even, and less than one step out if odd.
struct alignas(8) Coarse {
  int u, v;
};

// A projected vertex.
struct alignas(16) Point {
  double u, v, inverse_z;
  Coarse coarse;
};

struct alignas(8) Queued {
  int render, face;
};

struct Counters {
  unsigned long long pixels;
  unsigned medium_faces, large_faces;
};

// The argument of every kernel.
struct Batch {
  Render *renders;
  Counters *counters;
  Point *points;    // VERTICES_A_BLOCK for each block of `project`
  Queued *queue;    // medium faces from its start, and large ones from its end
  unsigned *depth;  // the renders' windows, end to end
  int render_count, queue_length;
};

static_assert(sizeof(Render) == RENDER_BYTES && sizeof(Batch) == BATCH_BYTES, "see kernels.py");
static_assert(sizeof(Point) == POINT_BYTES && sizeof(Queued) == QUEUED_BYTES, "see kernels.py");
static_assert(sizeof(Counters) == COUNTERS_BYTES, "see kernels.py");

// For floats, these treat NaN as the CPU's lanes do.
template <typename T> __device__ T lesser(T a, T b) { return a < b ? a : b; }
template <typename T> __device__ T greater(T a, T b) { return a > b ? a : b; }
template <typename T> __device__ T least(T a, T b, T c) { return lesser(lesser(a, b), c); }
template <typename T> __device__ T greatest(T a, T b, T c) { return greater(greater(a, b), c); }

__device__ bool is_empty(Box box) { return box.right < box.left || box.bottom < box.top; }

__device__ Box overlap(Box a, Box b) {
  return {greater(a.left, b.left), greater(a.top, b.top), lesser(a.right, b.right),
          lesser(a.bottom, b.bottom)};
}

__device__ Box union_of(Box a, Box b) {
  return {lesser(a.left, b.left), lesser(a.top, b.top), greater(a.right, b.right),
          greater(a.bottom, b.bottom)};
}

// Finds the render that this block works on, given where each render's blocks start.
template <int Render::*first_block> __device__ int render_of_block(const Batch &batch) {
  int low = 0, high = batch.render_count - 1;
  while (low < high) {
    int middle = (low + high + 1) / 2;
    if (batch.renders[middle].*first_block <= (int)blockIdx.x) low = middle;
    else high = middle - 1;
  }
  return low;
}

// A render's part of the depth buffer.
struct Canvas {
  Box window;
  unsigned *depth;

  __device__ unsigned *at(int u, int v) const {
    long long columns = window.right - window.left + 1;
    return depth + (v - window.top) * columns + (u - window.left);
  }
};

__device__ Canvas canvas_of(const Batch &batch, const Render &render) {
  return {render.window, batch.depth + render.first_pixel};
}
