"""PyOpenCL: Python loads it, and with it the loader, where the process's other libraries cannot see them."""

import numpy
import pyopencl
import pyopencl.array

queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1]))
ramp = pyopencl.array.to_device(queue, numpy.arange(1000, dtype=numpy.float32))
print(pyopencl.array.sum(ramp * ramp).get())
