//! What an image's type and format mean.

use opencl_sys::*;
use trace_format::model::{Image, Sampler};
use trace_format::opencl::names;

use super::element::{ElementType, Scalar};
use super::sizes::Crossed;

/// A pixel as it is stored: normalised channels are their integers, and packed ones are one integer.
pub fn pixel_type(image: &Image) -> ElementType {
    let scalar = match image.channel_type {
        CL_SNORM_INT8 | CL_SIGNED_INT8 => Scalar::Char,
        CL_UNORM_INT8 | CL_UNSIGNED_INT8 => Scalar::UChar,
        CL_SNORM_INT16 | CL_SIGNED_INT16 => Scalar::Short,
        CL_UNORM_INT16 | CL_UNSIGNED_INT16 | CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 => Scalar::UShort,
        CL_SIGNED_INT32 => Scalar::Int,
        CL_UNSIGNED_INT32 | CL_UNORM_INT_101010 | CL_UNORM_INT_101010_2 => Scalar::UInt,
        CL_HALF_FLOAT => Scalar::Half,
        CL_FLOAT => Scalar::Float,
        _ => Scalar::Byte,
    };
    let stored_lanes = (image.pixel_size / scalar.size() as u64).clamp(1, 16) as u8;
    // The channel that these orders call x holds nothing.
    #[expect(non_upper_case_globals)]
    let lanes = match image.channel_order {
        CL_Rx => 1,
        CL_RGx => 2,
        CL_RGBx | CL_sRGBx => 3,
        _ => stored_lanes,
    };
    ElementType { scalar, lanes: lanes.min(stored_lanes), stored_lanes, padding: None }
}

/// The lowest bit and the width of a channel in a packed pixel.
pub type Field = (u32, u32);

/// The channels of a pixel that is one integer.
pub fn packed_fields(image: &Image) -> Option<&'static [Field]> {
    match image.channel_type {
        CL_UNORM_SHORT_565 => Some(&[(11, 5), (5, 6), (0, 5)]),
        CL_UNORM_SHORT_555 => Some(&[(10, 5), (5, 5), (0, 5)]),
        CL_UNORM_INT_101010 => Some(&[(20, 10), (10, 10), (0, 10)]),
        CL_UNORM_INT_101010_2 => Some(&[(22, 10), (12, 10), (2, 10), (0, 2)]),
        _ => None,
    }
}

/// How many of the extent's numbers it uses, an array's layers included.
pub fn dimensions(image: &Image) -> usize {
    match image.image_type {
        CL_MEM_OBJECT_IMAGE1D | CL_MEM_OBJECT_IMAGE1D_BUFFER => 1,
        CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE1D_ARRAY => 2,
        _ => 3,
    }
}

/// The coordinates of a pixel, counted through the tightly packed image.
pub fn coordinates(image: &Image, pixel: u64) -> Vec<u64> {
    let [width, height, _] = image.extent.map(|size| size.max(1));
    [pixel % width, pixel / width % height, pixel / width / height][..dimensions(image)].to_vec()
}

pub fn format_name(image: &Image) -> String {
    format_names(image).join(" ")
}

/// The channel order and the channel type.
pub fn format_names(image: &Image) -> [String; 2] {
    [names::CHANNEL_ORDERS.name(image.channel_order.into()), names::CHANNEL_TYPES.name(image.channel_type.into())]
}

pub fn type_name(image: &Image) -> &'static str {
    match image.image_type {
        CL_MEM_OBJECT_IMAGE1D => "1D image",
        CL_MEM_OBJECT_IMAGE1D_BUFFER => "1D buffer image",
        CL_MEM_OBJECT_IMAGE1D_ARRAY => "1D image array",
        CL_MEM_OBJECT_IMAGE2D => "2D image",
        CL_MEM_OBJECT_IMAGE2D_ARRAY => "2D image array",
        CL_MEM_OBJECT_IMAGE3D => "3D image",
        _ => "image",
    }
}

pub fn describe(image: &Image) -> String {
    format!("{} {}, {}", Crossed(&image.extent[..dimensions(image)]), type_name(image), format_name(image))
}

/// The addressing mode and the filter mode.
pub fn sampler_modes(sampler: &Sampler) -> [String; 2] {
    [sampler.addressing_mode, sampler.filter_mode].map(|mode| names::CONSTANTS.name(mode.into()))
}

pub fn describe_sampler(sampler: &Sampler) -> String {
    let [addressing, filter] = sampler_modes(sampler);
    let coordinates = if sampler.normalized_coordinates { "normalised" } else { "pixel" };
    format!("{coordinates} coordinates, {addressing}, {filter}")
}
