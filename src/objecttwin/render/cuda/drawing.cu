// Drawing faces: a small one takes a thread, a medium one a warp, and a large one many warps.

// The longest sides of a small face, and of a medium one's box in the window. A small face has a
// bit for each pixel in 64 bits, and its areas fit in 32, which a GPU multiplies far faster.
constexpr int SMALL_PX = 8, MEDIUM_PX = 64;
constexpr int WARPS_A_LARGE_FACE = 32;
// A warp's pixels.
constexpr int TILE_WIDTH = 8, TILE_HEIGHT = WARP / TILE_WIDTH;

__device__ bool is_small(const Face &face) {
  return !face.is_wild() && greater(face.size().u, face.size().v) < SMALL_PX * COARSE_PER_PX;
}

// Sifts all the pixels first, so that a warp's threads then do their float64 in step.
__device__ void draw_small(const Face &face, Box box, const Canvas &canvas) {
  unsigned long long kept = 0;
  for (int row = 0; row <= box.bottom - box.top; row++)
#pragma unroll 1  // most rows have one or two pixels
    for (int column = 0; column <= box.right - box.left; column++)
      if (!misses<int>(face, box.left + column, box.top + row))
        kept |= 1ULL << (row * SMALL_PX + column);
  if (!kept) return;
  const Point a = face.point(0), b = face.point(1), c = face.point(2);
  for (; kept; kept &= kept - 1) {
    int bit = __ffsll((long long)kept) - 1;
    shade(a, b, c, box.left + bit % SMALL_PX, box.top + bit / SMALL_PX, canvas);
  }
}

// Draws the small faces, and queues the others that reach into the window.
extern "C" __global__ void draw(const Batch batch) {
  const int index = render_of_block<&Render::first_face_block>(batch);
  const Render &render = batch.renders[index];
  const Canvas canvas = canvas_of(batch, render);
  if (is_empty(canvas.window)) return;
  const long long first = (long long)(blockIdx.x - render.first_face_block) * FACES_A_BLOCK;
  const long long end = lesser<long long>(first + FACES_A_BLOCK, render.face_count);
  for (long long at = first + threadIdx.x; at < end; at += BLOCK) {
    const Face face = face_of(batch, render, at);
    const Box box = box_of(face, render, canvas.window);
    if (is_empty(box)) continue;
    const int side_px = greater(box.right - box.left, box.bottom - box.top) + 1;
    const Queued queued = {index, (int)at};
    if (is_small(face))
      draw_small(face, box, canvas);
    else if (side_px <= MEDIUM_PX)
      batch.queue[atomicAdd(&batch.counters->medium_faces, 1u)] = queued;
    else
      batch.queue[batch.queue_length - 1 - atomicAdd(&batch.counters->large_faces, 1u)] = queued;
  }
}

// Draws one of the parts of a face that take its rows of tiles in turn.
__device__ void sweep(const Batch &batch, Queued queued, int part, int parts) {
  const Render &render = batch.renders[queued.render];
  const Canvas canvas = canvas_of(batch, render);
  const Face face = face_of(batch, render, queued.face);
  const Box box = box_of(face, render, canvas.window);
  const Point a = face.point(0), b = face.point(1), c = face.point(2);
  const int lane = threadIdx.x % WARP, first_row = part * TILE_HEIGHT + lane / TILE_WIDTH;
  for (int v = box.top + first_row; v <= box.bottom; v += parts * TILE_HEIGHT)
    for (int u = box.left + lane % TILE_WIDTH; u <= box.right; u += TILE_WIDTH)
      if (face.is_wild() || !misses<long long>(face, u, v)) shade(a, b, c, u, v, canvas);
}

extern "C" __global__ void draw_queued(const Batch batch) {
  const long long large = (long long)batch.counters->large_faces * WARPS_A_LARGE_FACE;
  const long long count = large + batch.counters->medium_faces;
  const int warp = blockIdx.x * WARPS_A_BLOCK + threadIdx.x / WARP;
  for (long long at = warp; at < count; at += gridDim.x * WARPS_A_BLOCK) {
    const bool is_large = at < large;
    const int parts = is_large ? WARPS_A_LARGE_FACE : 1;
    const long long slot = is_large ? batch.queue_length - 1 - at / WARPS_A_LARGE_FACE : at - large;
    sweep(batch, batch.queue[slot], is_large ? (int)(at % WARPS_A_LARGE_FACE) : 0, parts);
  }
}
