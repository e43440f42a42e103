//! The reference interpreter's image functions. It knows only 2D images of unsigned integers, with
//! unnormalised integer coordinates.
//!
//! A `Value` holds the bits of each vector component (`at`) for each work-item (`item`) of the
//! group. `items.make(ty, f)` builds one by calling `f(item, at)` for the active work-items. An
//! image's value is its position among the kernel's arguments.

use super::Builtins;
use crate::launch::{Argument, Image};
use crate::memory;
use crate::types::{INT, Kind, Scalar, Type, UINT};
use crate::value::Value;

/// The value of `CLK_ADDRESS_CLAMP_TO_EDGE` in the interpreter's `predefined.h`. The only other
/// addressing mode, `CLK_ADDRESS_CLAMP`, gives the border colour.
const CLAMP_TO_EDGE: u64 = 1;

impl Builtins<'_> {
    pub(super) fn image(&mut self, name: &str, arguments: &[Value]) -> Value {
        let image = |item| match self.kernel_arguments[arguments[0].get(item, 0) as usize] {
            Argument::Image(image) => image,
            other => panic!("`{other:?}` is not an image"),
        };
        let point = |value: &Value, item| [0, 1].map(|axis| value.integer(item, axis));
        let texel = Type::Number(UINT, 4);
        match (name, &arguments[1..]) {
            ("get_image_width", []) => self.items.make(INT, |item, _| image(item).size[0] as u64),
            ("get_image_height", []) => self.items.make(INT, |item, _| image(item).size[1] as u64),
            ("read_imageui", [place]) => self
                .items
                .make(texel, |item, channel| self.read(&image(item), point(place, item), channel)),
            ("read_imageui", [sampler, place]) => self.items.make(texel, |item, channel| {
                let (image, point) = (image(item), point(place, item));
                let nearest = [0, 1].map(|it| point[it].clamp(0, image.size[it] as i128 - 1));
                if nearest == point || sampler.get(item, 0) == CLAMP_TO_EDGE {
                    self.read(&image, nearest, channel)
                } else {
                    // The border is black, and transparent if the format has alpha.
                    (channel == 3 && image.channels < 4).into()
                }
            }),
            ("write_imageui", [place, colour]) => {
                for &item in &self.items.active {
                    let image = image(item);
                    for channel in 0..image.channels {
                        let (address, scalar) = locate(&image, point(place, item), channel);
                        let bits = scalar.saturate(colour.integer(item, channel));
                        self.memory.store(address, scalar, bits);
                    }
                }
                self.nothing()
            }
            _ => panic!("`{name}` is not known"),
        }
    }

    /// A colour that the format lacks reads as 0, and alpha as 1.
    fn read(&self, image: &Image, point: [i128; 2], channel: usize) -> u64 {
        let (address, scalar) = locate(image, point, channel);
        if channel < image.channels {
            self.memory.load(address, scalar)
        } else {
            (channel == 3).into()
        }
    }
}

/// The address and type of one channel of a pixel. The pixels are in the buffer `image.index`.
fn locate(image: &Image, [x, y]: [i128; 2], channel: usize) -> (u64, Scalar) {
    let [width, height] = image.size.map(|side| side as i128);
    assert!((0..width).contains(&x) && (0..height).contains(&y), "a pixel is out of bounds");
    let offset = ((y * width + x) as usize * image.channels + channel) * image.channel_bytes;
    let scalar = Scalar { kind: Kind::Unsigned, bytes: image.channel_bytes };
    (memory::address(image.index, 0) + offset as u64, scalar)
}
