kernel void lengths(global const float4 *points, global float *out, global int *long_ones) {
  size_t id = get_global_id(0);
  out[id] = length(points[id]) + sin(points[id].w);
  if (out[id] > 100) {
    atomic_add(long_ones, 1);
    printf("point %lu is %f long\n", id, out[id]);
  }
}
