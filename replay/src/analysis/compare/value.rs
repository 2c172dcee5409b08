//! The scalar types, as the arithmetic of a comparison sees them.

use bytemuck::Pod;

pub trait Value {
    type Bits: Pod + Ord + Default + Into<u64> + TryFrom<u64>;
    /// The bits at any alignment.
    type Bytes: Pod;
    const IS_FLOAT: bool = false;
    /// The most ULP that count as rounding.
    const ROUNDING: u8 = 1;

    /// How many representable values lie from one to the other.
    fn steps(expected: Self::Bits, actual: Self::Bits) -> Self::Bits;

    /// Of a finite value.
    fn real(bits: Self::Bits) -> f64;

    #[inline(always)]
    fn kinds(_expected: Self::Bits, _actual: Self::Bits) -> Kinds {
        Kinds { are_finite: true, are_nan: false, is_flushed: false }
    }

    /// An absolute and a relative error that none of these finite values passes, when none is more than `most`
    /// steps off. They are exact where the errors are of rounding.
    #[inline(always)]
    fn bounds(_expected: &[Self::Bits], _most: Self::Bits) -> Option<[f64; 2]> {
        None
    }

    /// `limit`, or the most that the bits hold.
    #[inline(always)]
    fn narrow(limit: u64) -> Self::Bits {
        Self::Bits::try_from(limit.min(u64::MAX >> (64 - 8 * size_of::<Self::Bits>()))).unwrap_or_default()
    }
}

/// What is special about two values.
pub struct Kinds {
    pub are_finite: bool,
    pub are_nan: bool,
    /// One is a zero and the other a denormal.
    pub is_flushed: bool,
}

macro_rules! integers {
    ($($integer:ty: $bits:ty),*) => {$(
        impl Value for $integer {
            type Bits = $bits;
            type Bytes = [u8; size_of::<$bits>()];

            #[inline(always)]
            fn steps(expected: $bits, actual: $bits) -> $bits {
                (expected as Self).abs_diff(actual as Self)
            }

            #[inline(always)]
            fn real(bits: $bits) -> f64 {
                bits as Self as f64
            }
        }
    )*};
}

macro_rules! float {
    ($float:ty: $bits:ty, $rounding:expr, $real:expr) => {
        impl Value for $float {
            type Bits = $bits;
            type Bytes = [u8; size_of::<$bits>()];
            const IS_FLOAT: bool = true;
            const ROUNDING: u8 = $rounding;

            #[inline(always)]
            fn steps(expected: $bits, actual: $bits) -> $bits {
                const MAGNITUDE: $bits = <$bits>::MAX >> 1;
                let (one, other) = (expected & MAGNITUDE, actual & MAGNITUDE);
                if expected ^ actual > MAGNITUDE { one + other } else { one.abs_diff(other) }
            }

            #[inline(always)]
            fn real(bits: $bits) -> f64 {
                $real(bits)
            }

            #[inline(always)]
            fn kinds(expected: $bits, actual: $bits) -> Kinds {
                let (one, other) = (expected & <$bits>::MAX >> 1, actual & <$bits>::MAX >> 1);
                let (less, more) = (one.min(other), one.max(other));
                Kinds {
                    are_finite: more < Self::INFINITY.to_bits(),
                    are_nan: less > Self::INFINITY.to_bits(),
                    is_flushed: (less == 0) & (more != 0) & (more < Self::MIN_POSITIVE.to_bits()),
                }
            }

            /// Steps are longest above the greatest value, and count for most at the least normal one or below.
            #[inline(always)]
            fn bounds(expected: &[$bits], most: $bits) -> Option<[f64; 2]> {
                let sizes = expected.iter().map(|bits| bits & <$bits>::MAX >> 1);
                let greatest = sizes.clone().fold(0, <$bits>::max);
                // A zero has no relative error.
                let least =
                    1 + sizes.fold(Self::MIN_POSITIVE.to_bits() - 1, |least, size| least.min(size.wrapping_sub(1)));
                let error = |from: $bits| Self::real(from + most) - Self::real(from);
                (most <= 1024 && greatest + most < Self::INFINITY.to_bits())
                    .then(|| [error(greatest), error(least) / Self::real(least)])
            }
        }
    };
}

integers!(i8: u8, u8: u8, i16: u16, u16: u16, i32: u32, u32: u32, i64: u64, u64: u64);
float!(half::f16: u16, 4, widen_half);
float!(f32: u32, 64, |bits| f64::from(f32::from_bits(bits)));
float!(f64: u64, 64, f64::from_bits);

/// The conversions of the `half` crate branch.
#[inline(always)]
fn widen_half(bits: u16) -> f64 {
    let (sign, magnitude) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff));
    let denormal = magnitude as i32 as f32 * half::f16::MIN_POSITIVE_SUBNORMAL.to_f32_const();
    f32::from_bits(sign | if magnitude < 0x400 { denormal.to_bits() } else { (magnitude << 13) + (112 << 23) }).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_finite_half_widens_to_its_value() {
        for half in (0..=u16::MAX).map(half::f16::from_bits).filter(|half| half.is_finite()) {
            assert_eq!(widen_half(half.to_bits()).to_bits(), half.to_f64().to_bits(), "{half}");
        }
    }
}
