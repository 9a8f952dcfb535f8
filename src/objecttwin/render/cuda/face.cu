// One face: its box of pixels, and its depth at one of them.

struct Face {
  int corners[3];
  const Point *points;  // its render's
  Coarse a, b, c;

  __device__ bool is_wild() const { return least(a.u, b.u, c.u) == WILD; }
  __device__ Coarse low() const { return {least(a.u, b.u, c.u), least(a.v, b.v, c.v)}; }
  __device__ Coarse high() const { return {greatest(a.u, b.u, c.u), greatest(a.v, b.v, c.v)}; }
  __device__ Coarse size() const { return {high().u - low().u, high().v - low().v}; }
  __device__ Point point(int corner) const { return points[corners[corner]]; }
};

__device__ Face face_of(const Batch &batch, const Render &render, long long index) {
  const int *corners = render.faces + 3 * index;
  const Point *points = batch.points + (long long)render.first_vertex_block * VERTICES_A_BLOCK;
  int a = __ldg(corners), b = __ldg(corners + 1), c = __ldg(corners + 2);
  return {{a, b, c}, points, points[a].coarse, points[b].coarse, points[c].coarse};
}

struct Range {
  double low = 1e300, high = -1e300;

  __device__ void add(double px) { low = lesser(px, low), high = greater(px, high); }
};

// Gives where an edge meets the near plane, along one axis of the image.
__device__ double crossing(double a_px, double az, double b_px, double bz) {
  return (a_px * az * (bz - CLIP_M) + b_px * bz * (CLIP_M - az)) / (bz - az) / CLIP_M;
}

// Gives the pixels of a window round the part of a face that is past the near plane.
__device__ Box clipped_box(const Face &face, const Render &render, Box window) {
  Range us, vs;
  double slack_px = 0;
  Point a = face.point(2);
  double az = camera_z(render.projection[2], render.vertices + 3LL * face.corners[2]);
#pragma unroll
  for (int corner = 0; corner < 3; corner++) {
    Point b = face.point(corner);
    double bz = camera_z(render.projection[2], render.vertices + 3LL * face.corners[corner]);
    if ((az >= CLIP_M) != (bz >= CLIP_M)) {
      us.add(crossing(a.u, az, b.u, bz)), vs.add(crossing(a.v, az, b.v, bz));
      slack_px = SLACK_PX;
    }
    if (bz >= CLIP_M) us.add(b.u), vs.add(b.v);
    a = b, az = bz;
  }
  // Cut before they become integers, which they could overflow.
  double left = ceil(greater<double>(us.low - slack_px, window.left));
  double top = ceil(greater<double>(vs.low - slack_px, window.top));
  double right = lesser<double>(us.high + slack_px, window.right);
  double bottom = lesser<double>(vs.high + slack_px, window.bottom);
  if (!(left <= right && top <= bottom)) return {0, 0, -1, -1};
  return {(int)left, (int)top, (int)right, (int)bottom};
}

__device__ bool is_short(Coarse point) { return point.u == WILD && point.v; }

__device__ Box box_of(const Face &face, const Render &render, Box window) {
  if (!face.is_wild()) return overlap(pixels_between(face.low(), face.high()), window);
  if (is_short(face.a) && is_short(face.b) && is_short(face.c)) return {0, 0, -1, -1};
  return clipped_box(face, render, window);
}

// Tells, in integers, if a pixel in the box of a face that is not wild is sure to miss it.
//
// Each offset is less than a step out, and no longer than the box, so an area is out by less than
// twice the box's two sides, and 2. The third share covers float64's rounding in `shade`.
// `Area` must hold twice the product of those sides.
template <typename Area> __device__ bool misses(const Face &face, int u, int v) {
  const Area doubt = 3 * ((Area)face.size().u + face.size().v + 1);
  u *= COARSE_PER_PX, v *= COARSE_PER_PX;
  const Area au = face.a.u - u, bu = face.b.u - u, cu = face.c.u - u;
  const Area av = face.a.v - v, bv = face.b.v - v, cv = face.c.v - v;
  const Area area_a = bu * cv - bv * cu, area_b = cu * av - cv * au, area_c = au * bv - av * bu;
  return least(area_a, area_b, area_c) < -doubt && greatest(area_a, area_b, area_c) > doubt;
}

__device__ double ranked_sum(double a, double b, double c) {
  double middle = greater(lesser(a, b), lesser(greater(a, b), c));
  return least(a, b, c) + greatest(a, b, c) + middle;
}

// Repeats `depths_at` of render/kernels/triangles.py, operation for operation.
__device__ void shade(const Point &a, const Point &b, const Point &c, int u, int v,
                      const Canvas &canvas) {
  double au = a.u - u, av = a.v - v, bu = b.u - u, bv = b.v - v, cu = c.u - u, cv = c.v - v;
  double area_a = bu * cv - bv * cu, area_b = cu * av - cv * au, area_c = au * bv - av * bu;
  double wa = area_a * a.inverse_z, wb = area_b * b.inverse_z, wc = area_c * c.inverse_z;
  if (!(least(wa, wb, wc) >= 0 || greatest(wa, wb, wc) <= 0)) return;
  float z = (float)(ranked_sum(area_a, area_b, area_c) / ranked_sum(wa, wb, wc));
  if (z >= (float)NEAR_PLANE_M) atomicMin(canvas.at(u, v), __float_as_uint(z));
}
