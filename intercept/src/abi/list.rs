//! Every function, declared once: its C signature and, in braces, its hook. A hook that takes the
//! recorder `r` runs only while there is one. A function without a hook is only forwarded.
//!
//! The names of the types tell the log what each value means.
//!
//! Hooks are unsafe code, sound because their pointers are as the OpenCL specification asks of callers.

/// What the hooks below name.
pub(super) mod names {
    pub(in crate::abi) use crate::abi::extensions;
    pub(crate) use crate::abi::types::*;
    pub(crate) use crate::capture::transfer::{self, Part};
    pub(crate) use crate::capture::{launch, sync};
    pub(crate) use crate::objects::{build, context, event, kernel, memory, profiling, program, queue, sampler, svm};
    pub(crate) use trace_format::model::{Span, UsmKind, WriteSource};
}

/// The functions of the loader's dispatch table: OpenCL 1.0 to 3.0, and sharing with OpenGL and EGL.
macro_rules! core_functions {
    ($define:ident) => {
        $define! {
            // Platforms and devices
            clGetPlatformIDs(len: u32, platforms: *mut ClPlatform, count: *mut u32) -> Status
                { |call| { crate::abi::exports::note_call(); call.forward() } }
            clGetPlatformInfo(platform: ClPlatform, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status
            {}
            clGetDeviceIDs(platform: ClPlatform, kind: DeviceType, len: u32, devices: *mut ClDevice, count: *mut u32) -> Status
            {}
            clGetDeviceInfo(device: ClDevice, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status {}
            clCreateSubDevices(device: ClDevice, how: *const isize, len: u32, parts: *mut ClDevice, count: *mut u32)
                -> Status { |r, call| call.then(|| r.objects.devices.forget_parts()) }
            clRetainDevice(device: ClDevice) -> Status {}
            clReleaseDevice(device: ClDevice) -> Status {}
            clGetDeviceAndHostTimer(device: ClDevice, device_time: *mut u64, host_time: *mut u64) -> Status {}
            clGetHostTimer(device: ClDevice, host_time: *mut u64) -> Status {}
            clUnloadCompiler() -> Status {}
            clUnloadPlatformCompiler(platform: ClPlatform) -> Status {}
            clGetExtensionFunctionAddress(name: Text) -> Out { |call| extensions::wrap(call, None, text(name)) }
            clGetExtensionFunctionAddressForPlatform(platform: ClPlatform, name: Text) -> Out
                { |call| extensions::wrap(call, Some(platform), text(name)) }

            // Contexts
            clCreateContext(properties: Properties, count: u32, devices: *const ClDevice, notify: ErrorNotify, data: Out;
                status) -> ClContext { |call| context::create(call, None, notify, data, |notify| {
                    call.next.clCreateContext(properties, count, devices, notify, data, status)
                }) }
            clCreateContextFromType(properties: Properties, kind: DeviceType, notify: ErrorNotify, data: Out; status)
                -> ClContext { |call| context::create(call, Some(kind), notify, data, |notify| {
                    call.next.clCreateContextFromType(properties, kind, notify, data, status)
                }) }
            clRetainContext(context: ClContext) -> Status { |r, call| r.objects.contexts.retain(r, call, context) }
            clReleaseContext(context: ClContext) -> Status { |r, call| r.objects.contexts.release(r, call, context) }
            clGetContextInfo(context: ClContext, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status {}
            clSetContextDestructorCallback(context: ClContext, notify: Notify<ClContext>, data: Out) -> Status {}

            // Queues
            clCreateCommandQueue(context: ClContext, device: ClDevice, properties: QueueFlags; status) -> ClQueue
                { |r, call| profiling::create_with_flags(r, call, (context, device), properties, |flags| {
                    call.next.clCreateCommandQueue(context, device, flags, status)
                }) }
            clCreateCommandQueueWithProperties(context: ClContext, device: ClDevice, properties: Properties; status)
                -> ClQueue { |r, call| {
                    let list = (!properties.is_null()).then(|| property_list(properties));
                    profiling::create_with_list(r, call, (context, device), list, |list| {
                        call.next.clCreateCommandQueueWithProperties(context, device, list, status)
                    })
                } }
            clSetDefaultDeviceCommandQueue(context: ClContext, device: ClDevice, queue: ClQueue) -> Status
                { |r, call| call.then(|| queue::made_default(r, queue)) }
            clSetCommandQueueProperty(queue: ClQueue, properties: QueueFlags, enable: Truth, before: *mut u64) -> Status
                { |r, call| call.then(|| queue::properties_changed(r, queue)) }
            clRetainCommandQueue(queue: ClQueue) -> Status { |r, call| r.objects.queues.retain(r, call, queue) }
            clReleaseCommandQueue(queue: ClQueue) -> Status { |r, call| r.objects.queues.release(r, call, queue) }
            clGetCommandQueueInfo(queue: ClQueue, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status
                { |r, call| profiling::queue_info(r, call, queue, name, Reply { size, value, size_out }) }
            clFlush(queue: ClQueue) -> Status {}
            clFinish(queue: ClQueue) -> Status { |r, call| sync::finish(r, call, queue) }

            // Buffers, images and pipes
            clCreateBuffer(context: ClContext, flags: MemoryFlags, size: usize, host: Out; status) -> ClMem
                { |r, call| call.create(|made| memory::created(r, made, context, host as usize)) }
            clCreateBufferWithProperties(context: ClContext, properties: Properties, flags: MemoryFlags, size: usize, host: Out;
                status) -> ClMem { |r, call| call.create(|made| memory::created(r, made, context, host as usize)) }
            clCreateSubBuffer(buffer: ClMem, flags: MemoryFlags, kind: Constant, region: In; status) -> ClMem
                { |r, call| call.create(|made| memory::sub_buffer_created(r, call.next, made, buffer)) }
            clCreateImage(context: ClContext, flags: MemoryFlags, format: *const cl_image_format, shape: *const cl_image_desc,
                host: Out; status) -> ClMem
                { |r, call| call.create(|made| memory::image_created(r, made, context, &*shape)) }
            clCreateImageWithProperties(context: ClContext, properties: Properties, flags: MemoryFlags,
                format: *const cl_image_format, shape: *const cl_image_desc, host: Out; status) -> ClMem
                { |r, call| call.create(|made| memory::image_created(r, made, context, &*shape)) }
            clCreateImage2D(context: ClContext, flags: MemoryFlags, format: *const cl_image_format, width: usize, height: usize,
                row_pitch: usize, host: Out; status) -> ClMem
                { |r, call| call.create(|made| memory::created(r, made, context, host as usize)) }
            clCreateImage3D(context: ClContext, flags: MemoryFlags, format: *const cl_image_format, width: usize, height: usize,
                depth: usize, row_pitch: usize, slice_pitch: usize, host: Out; status) -> ClMem
                { |r, call| call.create(|made| memory::created(r, made, context, host as usize)) }
            clCreatePipe(context: ClContext, flags: MemoryFlags, packet_size: u32, packets: u32, properties: Properties;
                status) -> ClMem
                { |r, call| call.create(|made| memory::pipe_created(r, made, context, flags, packet_size, packets)) }
            clRetainMemObject(memory: ClMem) -> Status { |r, call| r.objects.memory.retain(r, call, memory) }
            clReleaseMemObject(memory: ClMem) -> Status { |r, call| r.objects.memory.release(r, call, memory) }
            clGetSupportedImageFormats(context: ClContext, flags: MemoryFlags, kind: Constant, len: u32,
                formats: *mut cl_image_format, count: *mut u32) -> Status {}
            clGetMemObjectInfo(memory: ClMem, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status {}
            clGetImageInfo(image: ClMem, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status {}
            clGetPipeInfo(pipe: ClMem, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status {}
            clSetMemObjectDestructorCallback(memory: ClMem, notify: Notify<ClMem>, data: Out) -> Status
                { |r, call| event::set_destructor(r, call, memory, notify, data) }

            // Shared virtual memory
            clSVMAlloc(context: ClContext, flags: MemoryFlags, size: usize, alignment: u32) -> Out
                { |r, call| svm::allocate(r, call, context, size, flags) }
            clSVMFree(context: ClContext, pointer: Out) -> () { |r, call| svm::free(r, call, context, pointer as usize) }

            // Samplers
            clCreateSampler(context: ClContext, normalized: Truth, addressing: Constant, filter: Constant; status) -> ClSampler
                { |r, call| call.create(|made| sampler::created(r, made, context)) }
            clCreateSamplerWithProperties(context: ClContext, properties: Properties; status) -> ClSampler
                { |r, call| call.create(|made| sampler::created(r, made, context)) }
            clRetainSampler(sampler: ClSampler) -> Status { |r, call| r.objects.samplers.retain(r, call, sampler) }
            clReleaseSampler(sampler: ClSampler) -> Status { |r, call| r.objects.samplers.release(r, call, sampler) }
            clGetSamplerInfo(sampler: ClSampler, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status {}

            // Programs
            clCreateProgramWithSource(context: ClContext, count: u32, strings: *const Text, lens: *const usize; status)
                -> ClProgram
                { |r, call| call.create(|made| program::from_source(r, made, context, joined(count, strings, lens))) }
            clCreateProgramWithBinary(context: ClContext, count: u32, devices: *const ClDevice, lens: *const usize,
                binaries: *const *const u8, statuses: *mut Status; status) -> ClProgram { |r, call| call.create(|made| {
                    program::from_binaries(r, made, context, array(devices, count), &arrays(count, binaries, lens))
                }) }
            clCreateProgramWithIL(context: ClContext, il: *const u8, len: usize; status) -> ClProgram
                { |r, call| call.create(|made| program::from_il(r, made, context, array(il, len))) }
            clCreateProgramWithBuiltInKernels(context: ClContext, count: u32, devices: *const ClDevice, names: Text;
                status) -> ClProgram { |r, call| call.create(|made| program::built_in(r, made, context, text(names))) }
            clRetainProgram(program: ClProgram) -> Status { |r, call| r.objects.programs.retain(r, call, program) }
            clReleaseProgram(program: ClProgram) -> Status { |r, call| r.objects.programs.release(r, call, program) }
            clSetProgramReleaseCallback(program: ClProgram, notify: Notify<ClProgram>, data: Out) -> Status {}
            clSetProgramSpecializationConstant(program: ClProgram, id: u32, size: usize, value: ByValue) -> Status
                { |r, call| call.then(|| program::specialised(r, program, id, array(value, size))) }
            clBuildProgram(program: ClProgram, count: u32, devices: *const ClDevice, options: Text,
                notify: Notify<ClProgram>, data: Out) -> Status { |r, call| {
                    let with = |options| call.next.clBuildProgram(program, count, devices, options, notify, data);
                    build::build(r, call, program, array(devices, count), text(options), None, with)
                } }
            clCompileProgram(program: ClProgram, count: u32, devices: *const ClDevice, options: Text, len: u32,
                headers: *const ClProgram, names: *const Text, notify: Notify<ClProgram>, data: Out) -> Status
                { |r, call| {
                    let with = |options| {
                        call.next.clCompileProgram(program, count, devices, options, len, headers, names, notify, data)
                    };
                    let embedded = array(names, len).iter().map(|&name| text(name)).zip(array(headers, len)).collect();
                    build::build(r, call, program, array(devices, count), text(options), Some(embedded), with)
                } }
            clLinkProgram(context: ClContext, count: u32, devices: *const ClDevice, options: Text, len: u32,
                inputs: *const ClProgram, notify: Notify<ClProgram>, data: Out; status) -> ClProgram { |r, call| {
                    let link = build::Link::new(r, context, array(devices, count), text(options), array(inputs, len));
                    build::link(call, link, options, notify, data, |options, notify, data| {
                        call.next.clLinkProgram(context, count, devices, options, len, inputs, notify, data, status)
                    })
                } }
            clGetProgramInfo(program: ClProgram, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status
                { |r, call| call.then(|| program::answered(r, program, name, Reply { size, value, size_out })) }
            clGetProgramBuildInfo(program: ClProgram, device: ClDevice, name: Constant, size: usize, value: Out,
                size_out: *mut usize) -> Status
                { |r, call| build::info(r, call, program, device, name, Reply { size, value, size_out }) }

            // Kernels
            clCreateKernel(program: ClProgram, name: Text; status) -> ClKernel
                { |r, call| call.create(|made| kernel::created(r, made, program)) }
            clCreateKernelsInProgram(program: ClProgram, len: u32, kernels: *mut ClKernel, count: *mut u32) -> Status
                { |r, call| call.then(|| kernel::all_created(r, array(kernels, len), program)) }
            clCloneKernel(original: ClKernel; status) -> ClKernel
                { |r, call| call.create(|made| kernel::cloned(r, made, original)) }
            clRetainKernel(kernel: ClKernel) -> Status { |r, call| r.objects.kernels.retain(r, call, kernel) }
            clReleaseKernel(kernel: ClKernel) -> Status { |r, call| r.objects.kernels.release(r, call, kernel) }
            clSetKernelArg(kernel: ClKernel, index: u32, size: usize, value: ByValue) -> Status
                { |r, call| call.then(|| kernel::set_bytes(r, kernel, index, size, array(value, size))) }
            clSetKernelArgSVMPointer(kernel: ClKernel, index: u32, pointer: In) -> Status
                { |r, call| call.then(|| kernel::set_pointer(r, kernel, index, pointer as usize)) }
            clSetKernelExecInfo(kernel: ClKernel, name: Constant, size: usize, value: ByValue) -> Status
                { |r, call| call.then(|| kernel::set_exec_info(r, kernel, name, array(value, size))) }
            clGetKernelInfo(kernel: ClKernel, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status {}
            clGetKernelArgInfo(kernel: ClKernel, index: u32, name: Constant, size: usize, value: Out, size_out: *mut usize)
                -> Status {}
            clGetKernelWorkGroupInfo(kernel: ClKernel, device: ClDevice, name: Constant, size: usize, value: Out,
                size_out: *mut usize) -> Status {}
            clGetKernelSubGroupInfo(kernel: ClKernel, device: ClDevice, name: Constant, input_size: usize, input: In,
                size: usize, value: Out, size_out: *mut usize) -> Status {}

            // Events
            clCreateUserEvent(context: ClContext; status) -> ClEvent
                { |r, call| call.create(|made| event::user_event_created(r, made, context)) }
            clSetUserEventStatus(event: ClEvent, outcome: Status) -> Status
                { |r, call| event::set_user_event(r, call, event, outcome) }
            clWaitForEvents(n: u32, events: Events) -> Status { |r, call| call.then(|| sync::waited(r, array(events, n))) }
            clRetainEvent(event: ClEvent) -> Status { |r, call| r.objects.events.retain(r, call, event) }
            clReleaseEvent(event: ClEvent) -> Status { |r, call| r.objects.events.release(r, call, event) }
            clSetEventCallback(event: ClEvent, when: Status, notify: EventNotify, data: Out) -> Status
                { |r, call| event::set_callback(r, call, event, when, notify, data) }
            clGetEventInfo(event: ClEvent, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status
                { |r, call| event::info(r, call, event, name, Reply { size, value, size_out }) }
            clGetEventProfilingInfo(event: ClEvent, name: Constant, size: usize, value: Out, size_out: *mut usize) -> Status
                { |r, call| event::profiling_info(r, call, event, |event| {
                    call.next.clGetEventProfilingInfo(event, name, size, value, size_out)
                }) }

            // Launches
            clEnqueueNDRangeKernel(queue: ClQueue, kernel: ClKernel, dimensions: u32, offset: *const usize,
                global: *const usize, local: *const usize, n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let range = nd_range(dimensions, offset, global, local);
                    launch::launch(r, call, Enqueue::new(queue, n, waits, event), kernel, range, &|n, waits, event| {
                        call.next.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, n, waits, event)
                    })
                } }
            clEnqueueTask(queue: ClQueue, kernel: ClKernel, n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let range = nd_range(1, std::ptr::null(), &1, &1);
                    launch::launch(r, call, Enqueue::new(queue, n, waits, event), kernel, range, &|n, waits, event| {
                        call.next.clEnqueueTask(queue, kernel, n, waits, event)
                    })
                } }
            clEnqueueNativeKernel(queue: ClQueue, function: In, args: Out, size: usize, len: u32, memory: *const ClMem,
                places: *const In, n: u32, waits: Events, event: EventOut) -> Status
                { |r, call| transfer::host_function(r, call, Enqueue::new(queue, n, waits, event), array(memory, len)) }

            // Order
            clEnqueueMarker(queue: ClQueue, event: EventOut) -> Status
                { |r, call| sync::marker(r, call, Enqueue::new(queue, 0, std::ptr::null(), event)) }
            clEnqueueMarkerWithWaitList(queue: ClQueue, n: u32, waits: Events, event: EventOut) -> Status
                { |r, call| sync::marker(r, call, Enqueue::new(queue, n, waits, event)) }
            clEnqueueBarrier(queue: ClQueue) -> Status
                { |r, call| sync::barrier(r, call, Enqueue::new(queue, 0, std::ptr::null(), std::ptr::null_mut())) }
            clEnqueueBarrierWithWaitList(queue: ClQueue, n: u32, waits: Events, event: EventOut) -> Status
                { |r, call| sync::barrier(r, call, Enqueue::new(queue, n, waits, event)) }
            clEnqueueWaitForEvents(queue: ClQueue, n: u32, waits: Events) -> Status
                { |r, call| sync::barrier(r, call, Enqueue::new(queue, n, waits, std::ptr::null_mut())) }

            // Buffer transfers
            clEnqueueReadBuffer(queue: ClQueue, buffer: ClMem, blocking: Truth, offset: usize, size: usize, host: Out,
                n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event).blocking(blocking);
                    transfer::copy(r, call, enqueue, Part::bytes(buffer, offset, size), Part::pointer(host, size))
                } }
            clEnqueueWriteBuffer(queue: ClQueue, buffer: ClMem, blocking: Truth, offset: usize, size: usize, host: In,
                n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event).blocking(blocking);
                    transfer::copy(r, call, enqueue, Part::pointer(host, size), Part::bytes(buffer, offset, size))
                } }
            clEnqueueCopyBuffer(queue: ClQueue, from: ClMem, to: ClMem, from_offset: usize, to_offset: usize, size: usize,
                n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let (from, to) = (Part::bytes(from, from_offset, size), Part::bytes(to, to_offset, size));
                    transfer::copy(r, call, Enqueue::new(queue, n, waits, event), from, to)
                } }
            clEnqueueFillBuffer(queue: ClQueue, buffer: ClMem, pattern: In, pattern_size: usize, offset: usize,
                size: usize, n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let to = Part::bytes(buffer, offset, size);
                    transfer::write(r, call, Enqueue::new(queue, n, waits, event), to, WriteSource::Fill)
                } }
            clEnqueueReadBufferRect(queue: ClQueue, buffer: ClMem, blocking: Truth, origin: Triple, host_origin: Triple,
                region: Triple, row: usize, slice: usize, host_row: usize, host_slice: usize, host: Out, n: u32,
                waits: Events, event: EventOut) -> Status { |r, call| {
                    let from = Part::Bytes(buffer, Span::rectangle(triple(origin), triple(region), pitches(row, slice)));
                    let to = Span::rectangle(triple(host_origin), triple(region), pitches(host_row, host_slice));
                    let enqueue = Enqueue::new(queue, n, waits, event).blocking(blocking);
                    transfer::copy(r, call, enqueue, from, Part::Pointer(host as usize, to))
                } }
            clEnqueueWriteBufferRect(queue: ClQueue, buffer: ClMem, blocking: Truth, origin: Triple, host_origin: Triple,
                region: Triple, row: usize, slice: usize, host_row: usize, host_slice: usize, host: In, n: u32,
                waits: Events, event: EventOut) -> Status { |r, call| {
                    let to = Part::Bytes(buffer, Span::rectangle(triple(origin), triple(region), pitches(row, slice)));
                    transfer::write(r, call, Enqueue::new(queue, n, waits, event).blocking(blocking), to, WriteSource::Host)
                } }
            clEnqueueCopyBufferRect(queue: ClQueue, from: ClMem, to: ClMem, from_origin: Triple, to_origin: Triple,
                region: Triple, from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, n: u32, waits: Events,
                event: EventOut) -> Status { |r, call| {
                    let span = |origin, row, slice| Span::rectangle(triple(origin), triple(region), pitches(row, slice));
                    let from = Part::Bytes(from, span(from_origin, from_row, from_slice));
                    let to = Part::Bytes(to, span(to_origin, to_row, to_slice));
                    transfer::copy(r, call, Enqueue::new(queue, n, waits, event), from, to)
                } }
            clEnqueueMapBuffer(queue: ClQueue, buffer: ClMem, blocking: Truth, flags: MapFlags, offset: usize, size: usize,
                n: u32, waits: Events, event: EventOut; status) -> Out { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event).blocking(blocking);
                    transfer::map(r, call, enqueue, Part::bytes(buffer, offset, size), flags, |at| at as usize)
                } }
            clEnqueueUnmapMemObject(queue: ClQueue, memory: ClMem, mapped: Out, n: u32, waits: Events, event: EventOut)
                -> Status { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event);
                    transfer::unmap(r, call, enqueue, Part::bytes(memory, 0, 0), mapped as usize)
                } }
            clEnqueueMigrateMemObjects(queue: ClQueue, len: u32, memory: *const ClMem, flags: MigrationFlags, n: u32, waits: Events,
                event: EventOut) -> Status
                { |r, call| transfer::migrate(r, call, Enqueue::new(queue, n, waits, event), array(memory, len), flags) }

            // Image transfers
            clEnqueueReadImage(queue: ClQueue, image: ClMem, blocking: Truth, origin: Triple, region: Triple, row: usize,
                slice: usize, host: Out, n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let from = Part::Pixels(image, triple(origin), triple(region));
                    let enqueue = Enqueue::new(queue, n, waits, event).blocking(blocking);
                    transfer::copy(r, call, enqueue, from, Part::pointer(host, Part::AS_OTHER))
                } }
            clEnqueueWriteImage(queue: ClQueue, image: ClMem, blocking: Truth, origin: Triple, region: Triple, row: usize,
                slice: usize, host: In, n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let to = Part::Pixels(image, triple(origin), triple(region));
                    transfer::write(r, call, Enqueue::new(queue, n, waits, event).blocking(blocking), to, WriteSource::Host)
                } }
            clEnqueueFillImage(queue: ClQueue, image: ClMem, colour: In, origin: Triple, region: Triple, n: u32,
                waits: Events, event: EventOut) -> Status { |r, call| {
                    let to = Part::Pixels(image, triple(origin), triple(region));
                    transfer::write(r, call, Enqueue::new(queue, n, waits, event), to, WriteSource::Fill)
                } }
            clEnqueueCopyImage(queue: ClQueue, from: ClMem, to: ClMem, from_origin: Triple, to_origin: Triple,
                region: Triple, n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let from = Part::Pixels(from, triple(from_origin), triple(region));
                    let to = Part::Pixels(to, triple(to_origin), triple(region));
                    transfer::copy(r, call, Enqueue::new(queue, n, waits, event), from, to)
                } }
            clEnqueueCopyImageToBuffer(queue: ClQueue, image: ClMem, buffer: ClMem, origin: Triple, region: Triple,
                offset: usize, n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let from = Part::Pixels(image, triple(origin), triple(region));
                    let to = Part::bytes(buffer, offset, Part::AS_OTHER);
                    transfer::copy(r, call, Enqueue::new(queue, n, waits, event), from, to)
                } }
            clEnqueueCopyBufferToImage(queue: ClQueue, buffer: ClMem, image: ClMem, offset: usize, origin: Triple,
                region: Triple, n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let from = Part::bytes(buffer, offset, Part::AS_OTHER);
                    let to = Part::Pixels(image, triple(origin), triple(region));
                    transfer::copy(r, call, Enqueue::new(queue, n, waits, event), from, to)
                } }
            clEnqueueMapImage(queue: ClQueue, image: ClMem, blocking: Truth, flags: MapFlags, origin: Triple, region: Triple,
                row: *mut usize, slice: *mut usize, n: u32, waits: Events, event: EventOut; status) -> Out { |r, call| {
                    let part = Part::Pixels(image, triple(origin), triple(region));
                    let enqueue = Enqueue::new(queue, n, waits, event).blocking(blocking);
                    transfer::map(r, call, enqueue, part, flags, |at| at as usize)
                } }

            // SVM transfers
            clEnqueueSVMMemcpy(queue: ClQueue, blocking: Truth, to: Out, from: In, size: usize, n: u32, waits: Events,
                event: EventOut) -> Status { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event).blocking(blocking);
                    transfer::copy(r, call, enqueue, Part::pointer(from, size), Part::pointer(to, size))
                } }
            clEnqueueSVMMemFill(queue: ClQueue, to: Out, pattern: In, pattern_size: usize, size: usize, n: u32,
                waits: Events, event: EventOut) -> Status { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event);
                    transfer::write(r, call, enqueue, Part::pointer(to, size), WriteSource::Fill)
                } }
            clEnqueueSVMMap(queue: ClQueue, blocking: Truth, flags: MapFlags, pointer: Out, size: usize, n: u32, waits: Events,
                event: EventOut) -> Status { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event).blocking(blocking);
                    transfer::map(r, call, enqueue, Part::pointer(pointer, size), flags, |_| pointer as usize)
                } }
            clEnqueueSVMUnmap(queue: ClQueue, pointer: Out, n: u32, waits: Events, event: EventOut) -> Status { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event);
                    transfer::unmap(r, call, enqueue, Part::pointer(pointer, 0), pointer as usize)
                } }
            clEnqueueSVMMigrateMem(queue: ClQueue, len: u32, pointers: *const In, sizes: *const usize, flags: MigrationFlags, n: u32,
                waits: Events, event: EventOut) -> Status
                { |r, call| transfer::migrate(r, call, Enqueue::new(queue, n, waits, event), &[], flags) }
            clEnqueueSVMFree(queue: ClQueue, len: u32, pointers: Addresses, notify: In, data: Out, n: u32,
                waits: Events, event: EventOut) -> Status { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event);
                    svm::enqueue_free(r, call, enqueue, array(pointers, len), !notify.is_null())
                } }

            // Sharing with OpenGL and EGL
            clCreateFromGLBuffer(context: ClContext, flags: MemoryFlags, buffer: u32; status) -> ClMem
                { |r, call| call.create(|made| memory::shared_created(r, made, context)) }
            clCreateFromGLRenderbuffer(context: ClContext, flags: MemoryFlags, buffer: u32; status) -> ClMem
                { |r, call| call.create(|made| memory::shared_created(r, made, context)) }
            clCreateFromGLTexture(context: ClContext, flags: MemoryFlags, target: u32, level: i32, texture: u32; status) -> ClMem
                { |r, call| call.create(|made| memory::shared_created(r, made, context)) }
            clCreateFromGLTexture2D(context: ClContext, flags: MemoryFlags, target: u32, level: i32, texture: u32; status) -> ClMem
                { |r, call| call.create(|made| memory::shared_created(r, made, context)) }
            clCreateFromGLTexture3D(context: ClContext, flags: MemoryFlags, target: u32, level: i32, texture: u32; status) -> ClMem
                { |r, call| call.create(|made| memory::shared_created(r, made, context)) }
            clCreateFromEGLImageKHR(context: ClContext, display: In, image: In, flags: MemoryFlags, properties: Properties;
                status) -> ClMem { |r, call| call.create(|made| memory::shared_created(r, made, context)) }
            clEnqueueAcquireGLObjects(queue: ClQueue, len: u32, memory: *const ClMem, n: u32, waits: Events,
                event: EventOut) -> Status
                { |r, call| transfer::touch(r, call, Enqueue::new(queue, n, waits, event), array(memory, len)) }
            clEnqueueReleaseGLObjects(queue: ClQueue, len: u32, memory: *const ClMem, n: u32, waits: Events,
                event: EventOut) -> Status
                { |r, call| transfer::touch(r, call, Enqueue::new(queue, n, waits, event), array(memory, len)) }
            clEnqueueAcquireEGLObjectsKHR(queue: ClQueue, len: u32, memory: *const ClMem, n: u32, waits: Events,
                event: EventOut) -> Status
                { |r, call| transfer::touch(r, call, Enqueue::new(queue, n, waits, event), array(memory, len)) }
            clEnqueueReleaseEGLObjectsKHR(queue: ClQueue, len: u32, memory: *const ClMem, n: u32, waits: Events,
                event: EventOut) -> Status
                { |r, call| transfer::touch(r, call, Enqueue::new(queue, n, waits, event), array(memory, len)) }
        }
    };
}

/// The functions that a platform hands out by name. Any other is handed on as it is.
macro_rules! extension_functions {
    ($define:ident) => {
        $define! {
            clCreateCommandQueueWithPropertiesKHR(context: ClContext, device: ClDevice, properties: Properties; status)
                -> ClQueue { |r, call| call.create(|made| queue::created(r, made, context, device, None)) }
            clCreateProgramWithILKHR(context: ClContext, il: *const u8, len: usize; status) -> ClProgram
                { |r, call| call.create(|made| program::from_il(r, made, context, array(il, len))) }
            clCreateBufferWithPropertiesINTEL(context: ClContext, properties: Properties, flags: MemoryFlags, size: usize,
                host: Out; status) -> ClMem
                { |r, call| call.create(|made| memory::created(r, made, context, host as usize)) }
            clCreateBufferNV(context: ClContext, flags: MemoryFlags, more_flags: u64, size: usize, host: Out; status) -> ClMem
                { |r, call| call.create(|made| memory::created(r, made, context, host as usize)) }
            clEnqueueCommandBufferKHR(len: u32, queues: *const ClQueue, commands: In, n: u32, waits: Events,
                event: EventOut) -> Status { |r, call| call.then(|| {
                    r.sink.gap("the program runs command buffers, whose dispatches are not recorded".into())
                }) }

            // Intel's unified shared memory
            clHostMemAllocINTEL(context: ClContext, properties: Properties, size: usize, alignment: u32; status) -> Out
                { |r, call| svm::allocate_unified(r, call, context, size, UsmKind::Host) }
            clDeviceMemAllocINTEL(context: ClContext, device: ClDevice, properties: Properties, size: usize,
                alignment: u32; status) -> Out
                { |r, call| svm::allocate_unified(r, call, context, size, UsmKind::Device) }
            clSharedMemAllocINTEL(context: ClContext, device: ClDevice, properties: Properties, size: usize,
                alignment: u32; status) -> Out
                { |r, call| svm::allocate_unified(r, call, context, size, UsmKind::Shared) }
            clMemFreeINTEL(context: ClContext, pointer: Out) -> Status
                { |r, call| svm::free_unified(r, call, context, pointer as usize) }
            clMemBlockingFreeINTEL(context: ClContext, pointer: Out) -> Status
                { |r, call| svm::free_blocking(r, call, context, pointer as usize) }
            clSetKernelArgMemPointerINTEL(kernel: ClKernel, index: u32, pointer: In) -> Status
                { |r, call| call.then(|| kernel::set_pointer(r, kernel, index, pointer as usize)) }
            clEnqueueMemcpyINTEL(queue: ClQueue, blocking: Truth, to: Out, from: In, size: usize, n: u32, waits: Events,
                event: EventOut) -> Status { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event).blocking(blocking);
                    transfer::copy(r, call, enqueue, Part::pointer(from, size), Part::pointer(to, size))
                } }
            clEnqueueMemFillINTEL(queue: ClQueue, to: Out, pattern: In, pattern_size: usize, size: usize, n: u32,
                waits: Events, event: EventOut) -> Status { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event);
                    transfer::write(r, call, enqueue, Part::pointer(to, size), WriteSource::Fill)
                } }
            clEnqueueMemsetINTEL(queue: ClQueue, to: Out, value: i32, size: usize, n: u32, waits: Events, event: EventOut)
                -> Status { |r, call| {
                    let enqueue = Enqueue::new(queue, n, waits, event);
                    transfer::write(r, call, enqueue, Part::pointer(to, size), WriteSource::Fill)
                } }
            clEnqueueMigrateMemINTEL(queue: ClQueue, pointer: In, size: usize, flags: MigrationFlags, n: u32, waits: Events,
                event: EventOut) -> Status
                { |r, call| transfer::migrate(r, call, Enqueue::new(queue, n, waits, event), &[], flags) }
            clEnqueueMemAdviseINTEL(queue: ClQueue, pointer: In, size: usize, advice: u32, n: u32, waits: Events,
                event: EventOut) -> Status { |r, call| transfer::touch(r, call, Enqueue::new(queue, n, waits, event), &[]) }
        }
    };
}

pub(super) use {core_functions, extension_functions};

#[cfg(test)]
mod meanings;
