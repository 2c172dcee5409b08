"""Arguments of many types and shapes. `run` launches kernels on them, and `check` reads their dumps with NumPy."""

import sys

import numpy

SOURCE = """
// </pre></span><script>document.title = "ran"</script><img src="x" onerror="document.title = 'ran'"> &amp; {{ title }}
typedef double real;
kernel void keep(global short *shorts, global half *halves, global float4 *quads, global int3 *triples,
                 global real *reals, read_only image2d_t colours, read_only image3d_t volume, real scale) {}

kernel __attribute__((reqd_work_group_size(8, 4, 1))) void ramp(global float *restrict heights, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < width && y < height) heights[y * width + x] = x + 11 * y;
}
"""


def counting(dtype, *shape):
    return numpy.arange(numpy.prod(shape)).reshape(shape).astype(dtype)


BUFFERS = {
    "shorts": counting("i2", 6) - 3,
    "halves": counting("f2", 6) / 4,
    "quads": counting("f4", 5, 4),
    "triples": counting("i4", 5, 4),
    "reals": counting("f8", 7) / 3,
}
COLOURS, VOLUME = counting("u1", 3, 5, 4), counting("f4", 2, 3, 4)


def run():
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue, program = cl.CommandQueue(context), cl.Program(context, SOURCE).build()
    flags = cl.mem_flags.COPY_HOST_PTR

    def image(order, channel, shape, pixels):
        return cl.Image(context, flags, cl.ImageFormat(order, channel), shape, hostbuf=pixels)

    buffers = [cl.Buffer(context, flags, hostbuf=values) for values in BUFFERS.values()]
    colours = image(cl.channel_order.BGRA, cl.channel_type.UNORM_INT8, (5, 3), COLOURS)
    volume = image(cl.channel_order.R, cl.channel_type.FLOAT, (4, 3, 2), VOLUME)
    program.keep(queue, (1,), None, *buffers, colours, volume, numpy.float64(2.5))
    heights = cl.Buffer(context, flags, hostbuf=numpy.zeros((22, 25), "f4"))
    program.ramp(queue, (32, 24), (8, 4), heights, numpy.int32(25), numpy.int32(22))
    queue.finish()


def check():
    expected = BUFFERS | {
        "triples": BUFFERS["triples"][:, :3],
        "colours": COLOURS,
        "volume": VOLUME,
        "cast": BUFFERS["quads"].view("u4").reshape(2, 5, 2),
    }
    for name, values in expected.items():
        numpy.testing.assert_array_equal(numpy.load(f"{name}.npy"), values, name, strict=True)


{"run": run, "check": check}[sys.argv[1]]()
