//! The compute shader that `--verify` runs on a Vulkan device.
//!
//! Nothing is destroyed, because the process ends without a teardown.

#![allow(unsafe_code, reason = "calls into the Vulkan loader")]

use ash::vk;

use super::instance::{Instance, Loader, sorted_names, to_error};
use crate::backend::test_kernel::{DevicePlace, TestKernel, Tested, WORDS, check_words};
use crate::model::DriverError;

pub(super) const KERNELS: &[TestKernel] =
    &[TestKernel { title: "a small compute shader", claims: &[], run: test_device }];

/// The shader as SPIR-V 1.0. `glslangValidator -V` and `spirv-opt -O --strip-debug` made it from this source:
///
/// ```glsl
/// #version 450
/// layout(local_size_x = 64) in;
/// layout(binding = 0) buffer Words { uint words[]; };
/// void main() { uint i = gl_GlobalInvocationID.x; words[i] = i * i + 7; }
/// ```
#[rustfmt::skip]
const SHADER: &[u32] = &[
    0x7230203, 0x10000, 0x8000b, 0x21, 0, 0x20011, 1, 0x6000b, 1, 0x4c534c47, 0x6474732e, 0x3035342e, 0,
    0x3000e, 0, 1, 0x6000f, 5, 4, 0x6e69616d, 0, 0xb, 0x60010, 4, 0x11, 0x40, 1, 1, 0x40047, 0xb, 0xb, 0x1c,
    0x40047, 0x10, 6, 4, 0x50048, 0x11, 0, 0x23, 0, 0x30047, 0x11, 3, 0x40047, 0x13, 0x22, 0, 0x40047, 0x13,
    0x21, 0, 0x40047, 0x20, 0xb, 0x19, 0x20013, 2, 0x30021, 3, 2, 0x40015, 6, 0x20, 0, 0x40017, 9, 6, 3,
    0x40020, 0xa, 1, 9, 0x4003b, 0xa, 0xb, 1, 0x4002b, 6, 0xc, 0, 0x40020, 0xd, 1, 6, 0x3001d, 0x10, 6,
    0x3001e, 0x11, 0x10, 0x40020, 0x12, 2, 0x11, 0x4003b, 0x12, 0x13, 2, 0x40015, 0x14, 0x20, 1, 0x4002b,
    0x14, 0x15, 0, 0x4002b, 6, 0x1a, 7, 0x40020, 0x1c, 2, 6, 0x4002b, 6, 0x1e, 0x40, 0x4002b, 6, 0x1f, 1,
    0x6002c, 9, 0x20, 0x1e, 0x1f, 0x1f, 0x50036, 2, 4, 0, 3, 0x200f8, 5, 0x50041, 0xd, 0xe, 0xb, 0xc, 0x4003d,
    6, 0xf, 0xe, 0x50084, 6, 0x19, 0xf, 0xf, 0x50080, 6, 0x1b, 0x19, 0x1a, 0x60041, 0x1c, 0x1d, 0x13, 0x15,
    0xf, 0x3003e, 0x1d, 0x1b, 0x100fd, 0x10038,
];

/// Finds the device again, runs the shader on it, and checks the answer.
fn test_device(place: &DevicePlace) -> Tested {
    let instance = Loader::open()?.create_instance().map_err(|error| error.to_string())?;
    let devices = instance.devices().map_err(|error| error.to_string())?;
    let handle = *devices.get(place.device).ok_or("the list of devices has changed")?;
    // SAFETY: the handle is this instance's.
    let properties = unsafe { instance.api.get_physical_device_properties(handle) };
    place.check_name(properties.device_name_as_c_str().ok().map(|name| name.to_string_lossy()).as_deref())?;
    let words = LogicalDevice::open(&instance, handle)
        .and_then(|device| device.run_shader())
        .map_err(|error| error.to_string())?;
    check_words(&words)?;
    // Nothing was left untested.
    Ok(None)
}

/// A device that has been opened with one queue.
struct LogicalDevice {
    api: ash::Device,
    /// The position of the queue's family, which can run compute shaders.
    family: u32,
    memory: vk::PhysicalDeviceMemoryProperties,
}

impl LogicalDevice {
    fn open(instance: &Instance, handle: vk::PhysicalDevice) -> Result<Self, DriverError> {
        let (api, subset) = (&instance.api, ash::khr::portability_subset::NAME);
        // SAFETY: the handle is this instance's, and all that `info` points to outlives the call.
        unsafe {
            let families = api.get_physical_device_queue_family_properties(handle);
            let family =
                families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
            let family = family.ok_or(DriverError::message("it has no compute queue"))? as u32;
            let offered = api.enumerate_device_extension_properties(handle).unwrap_or_default();
            let offered = sorted_names(offered.iter().map(vk::ExtensionProperties::extension_name_as_c_str));
            // A device that offers the portability subset may be used only with it.
            let has_subset = offered.iter().any(|name| name.as_bytes() == subset.to_bytes());
            let enabled = if has_subset { vec![subset.as_ptr()] } else { Vec::new() };
            let queues =
                [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let info =
                vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&enabled);
            let device = api.create_device(handle, &info, None).map_err(to_error("vkCreateDevice"))?;
            Ok(Self { api: device, family, memory: api.get_physical_device_memory_properties(handle) })
        }
    }

    /// Creates a buffer of zeros, and returns it with the address at which the host sees it.
    fn create_buffer(&self) -> Result<(vk::Buffer, *mut [u32; WORDS]), DriverError> {
        let size = size_of::<[u32; WORDS]>() as u64;
        let info = vk::BufferCreateInfo::default().size(size).usage(vk::BufferUsageFlags::STORAGE_BUFFER);
        let shared = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: each handle is this device's, and the mapping is as large as what is written to it.
        unsafe {
            let buffer = self.api.create_buffer(&info, None).map_err(to_error("vkCreateBuffer"))?;
            let needs = self.api.get_buffer_memory_requirements(buffer);
            let suits = |(index, kind): &(u32, &vk::MemoryType)| {
                let is_allowed = needs.memory_type_bits >> index & 1 == 1;
                is_allowed && kind.property_flags.contains(shared)
            };
            let kind = (0..).zip(&self.memory.memory_types).find(suits);
            let (index, _) = kind.ok_or(DriverError::message("it has no memory that the host can read"))?;
            let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
            let memory = self.api.allocate_memory(&info, None).map_err(to_error("vkAllocateMemory"))?;
            self.api.bind_buffer_memory(buffer, memory, 0).map_err(to_error("vkBindBufferMemory"))?;
            let mapped = self.api.map_memory(memory, 0, size, vk::MemoryMapFlags::empty());
            let words = mapped.map_err(to_error("vkMapMemory"))?.cast::<[u32; WORDS]>();
            words.write([0; WORDS]);
            Ok((buffer, words))
        }
    }

    /// Creates the shader's pipeline, and a descriptor set that has `buffer` at its one binding.
    fn create_pipeline(
        &self,
        buffer: vk::Buffer,
    ) -> Result<(vk::Pipeline, vk::PipelineLayout, vk::DescriptorSet), DriverError> {
        let (api, storage, compute) =
            (&self.api, vk::DescriptorType::STORAGE_BUFFER, vk::ShaderStageFlags::COMPUTE);
        // SAFETY: each handle is this device's, and all that an `info` points to outlives its call.
        unsafe {
            let bindings = [vk::DescriptorSetLayoutBinding::default()
                .descriptor_type(storage)
                .descriptor_count(1)
                .stage_flags(compute)];
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let layouts = [api
                .create_descriptor_set_layout(&info, None)
                .map_err(to_error("vkCreateDescriptorSetLayout"))?];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts);
            let layout =
                api.create_pipeline_layout(&info, None).map_err(to_error("vkCreatePipelineLayout"))?;
            let info = vk::ShaderModuleCreateInfo::default().code(SHADER);
            let module = api.create_shader_module(&info, None).map_err(to_error("vkCreateShaderModule"))?;
            let stage =
                vk::PipelineShaderStageCreateInfo::default().stage(compute).module(module).name(c"main");
            let info = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout)];
            let pipelines = api.create_compute_pipelines(vk::PipelineCache::null(), &info, None);
            let pipeline = pipelines.map_err(|(_, result)| to_error("vkCreateComputePipelines")(result))?[0];

            let sizes = [vk::DescriptorPoolSize { ty: storage, descriptor_count: 1 }];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = api.create_descriptor_pool(&info, None).map_err(to_error("vkCreateDescriptorPool"))?;
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
            let set = api.allocate_descriptor_sets(&info).map_err(to_error("vkAllocateDescriptorSets"))?[0];
            let whole = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
            let write =
                vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(storage).buffer_info(&whole);
            api.update_descriptor_sets(&[write], &[]);
            Ok((pipeline, layout, set))
        }
    }

    /// Runs one workgroup of the shader, and returns the words that it wrote.
    fn run_shader(&self) -> Result<[u32; WORDS], DriverError> {
        let (api, compute) = (&self.api, vk::PipelineBindPoint::COMPUTE);
        let (buffer, words) = self.create_buffer()?;
        let (pipeline, layout, set) = self.create_pipeline(buffer)?;
        // SAFETY: each handle is this device's, and the mapping is read once the queue is idle.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.family);
            let pool = api.create_command_pool(&info, None).map_err(to_error("vkCreateCommandPool"))?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let buffers =
                api.allocate_command_buffers(&info).map_err(to_error("vkAllocateCommandBuffers"))?;
            let commands = buffers[0];
            api.begin_command_buffer(commands, &Default::default())
                .map_err(to_error("vkBeginCommandBuffer"))?;
            api.cmd_bind_pipeline(commands, compute, pipeline);
            api.cmd_bind_descriptor_sets(commands, compute, layout, 0, &[set], &[]);
            api.cmd_dispatch(commands, 1, 1, 1);
            let barrier = vk::MemoryBarrier::default()
                .src_access_mask(vk::AccessFlags::SHADER_WRITE)
                .dst_access_mask(vk::AccessFlags::HOST_READ);
            let (from, to) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
            api.cmd_pipeline_barrier(commands, from, to, vk::DependencyFlags::empty(), &[barrier], &[], &[]);
            api.end_command_buffer(commands).map_err(to_error("vkEndCommandBuffer"))?;

            let (queue, work) =
                (api.get_device_queue(self.family, 0), vk::SubmitInfo::default().command_buffers(&buffers));
            api.queue_submit(queue, &[work], vk::Fence::null()).map_err(to_error("vkQueueSubmit"))?;
            api.queue_wait_idle(queue).map_err(to_error("vkQueueWaitIdle"))?;
            Ok(words.read_volatile())
        }
    }
}
