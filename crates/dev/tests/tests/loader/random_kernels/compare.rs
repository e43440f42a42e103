//! Runs one random kernel on a device and on the *reference*, an independent interpreter, and
//! compares all that they leave in memory.

use sluice_reference::{Argument, Image, Launch, interpret};
use sluice_tests::sys::*;
use sluice_tests::{Argument as _, Buffer, Cl, Local, Program, Range, info};

use super::cases::{BUFFER_NAMES, Case};
use super::generator::{self, Kernel};
use crate::images;

/// Describes the first difference, if there is one. `program` must hold `kernel`. The device is
/// asked for the size of its sub-groups unless that is given.
pub fn compare(
    cl: &Cl,
    program: &Program,
    kernel: &Kernel,
    cases: Vec<Case>,
    sub_group_size: Option<usize>,
) -> Result<(), String> {
    let (source, name) =
        (generator::program(std::slice::from_ref(kernel)), generator::name(kernel.seed));
    let built = program.kernel(&name);
    for Case { mut launch, arguments, mut buffers, has_no_local_size } in cases {
        let size = kernel.required_sub_group.or(sub_group_size);
        launch.sub_group_size = size.unwrap_or_else(|| ask_sub_group_size(cl, &built, &launch));
        let grouped = Range::grouped(launch.global, launch.local);
        let range = if has_no_local_size { launch.global.into() } else { grouped };
        let found = run(cl, &built, range.offset(launch.offset), &arguments, &buffers);
        interpret(&source, &name, &launch, &arguments, &mut buffers);
        for ((found, expected), buffer) in found.iter().zip(&buffers).zip(BUFFER_NAMES) {
            if found != expected {
                let word = std::iter::zip(found, expected).take_while(|(a, b)| a == b).count() / 4;
                let [found, expected] = [found, expected].map(|it| it.chunks(4).nth(word).unwrap());
                let groups = if has_no_local_size { ", but with no local size," } else { "" };
                return Err(format!(
                    "word {word} of `{buffer}` has the bytes {found:02x?} and not {expected:02x?}, \
                     in {launch:?}{groups} with {arguments:?}"
                ));
            }
        }
    }
    Ok(())
}

fn ask_sub_group_size(cl: &Cl, kernel: &sluice_tests::Kernel, launch: &Launch) -> usize {
    let name = CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE;
    let (size, local) = (size_of_val(&launch.local), launch.local.as_ptr().cast());
    info!(usize, clGetKernelSubGroupInfo(kernel.0, cl.device, name, size, local))
}

/// Returns what the device leaves in each of `buffers`.
fn run(
    cl: &Cl,
    kernel: &sluice_tests::Kernel,
    range: Range,
    arguments: &[Argument],
    buffers: &[Vec<u8>],
) -> Vec<Vec<u8>> {
    let image_in = |buffer| {
        arguments.iter().find_map(|argument| match *argument {
            Argument::Image(image) if image.index == buffer => Some(image),
            _ => None,
        })
    };
    let create = |(index, bytes): (usize, &Vec<u8>)| match image_in(index) {
        Some(image) => create_image(cl, image, bytes),
        None => cl.buffer(bytes),
    };
    let memory: Vec<_> = buffers.iter().enumerate().map(create).collect();
    // A kernel does not keep its arguments alive.
    let mut sub_buffers = Vec::new();
    for (position, argument) in (0..).zip(arguments) {
        let result = match *argument {
            Argument::Word(word) => word.set(kernel, position),
            Argument::Local(bytes) => Local(bytes).set(kernel, position),
            Argument::Buffer { index, offset: 0 } | Argument::Image(Image { index, .. }) => {
                memory[index].set(kernel, position)
            }
            Argument::Buffer { index, offset } => {
                let part = memory[index].part(offset..buffers[index].len());
                sub_buffers.push_mut(part).set(kernel, position)
            }
        };
        assert_eq!(result, CL_SUCCESS, "argument {position}");
    }
    cl.run(kernel, range);
    let read = |(index, memory)| match image_in(index) {
        Some(Image { size: [width, height], .. }) => images::pixels(cl, memory, [width, height, 1]),
        None => cl.read(memory),
    };
    memory.iter().enumerate().map(read).collect()
}

fn create_image(cl: &Cl, image: Image, bytes: &[u8]) -> Buffer<u8> {
    let order = [CL_R, CL_RG, CL_RGBA][image.channels / 2];
    let ty = [CL_UNSIGNED_INT8, CL_UNSIGNED_INT16, CL_UNSIGNED_INT32][image.channel_bytes / 2];
    images::image(cl, [order, ty], images::plane(image.size[0], image.size[1]), bytes)
}
