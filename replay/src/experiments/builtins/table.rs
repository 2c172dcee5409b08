//! The built-in functions whose results may differ between devices, with the error that the full profile of
//! OpenCL C allows them.

use std::f64::consts::PI;

use libm::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operands {
    One,
    Two,
    /// The second is an `int`.
    Counted,
}

#[derive(Clone, Copy)]
pub struct Builtin {
    pub name: &'static str,
    pub operands: Operands,
    /// In ULP. `None` where the implementation may choose.
    bound: Option<u32>,
    /// In double precision, which is as good as exact for a `float`.
    pub exact: fn(f64, f64) -> f64,
    /// For a `native_` or `half_` function, its standard form in the operands `x` and `y`.
    pub standard: Option<&'static str>,
}

macro_rules! builtin {
    ($name:expr, $operands:ident, $bound:expr, $exact:expr, $standard:expr) => {
        Builtin { name: $name, operands: Operands::$operands, bound: $bound, exact: $exact, standard: $standard }
    };
}

macro_rules! table {
    (
        plain { $($plain:ident $plain_bound:literal)* }
        derived { $($derived:ident $operands:ident $bound:literal $exact:expr;)* }
        coarse { $($coarse:ident $coarse_operands:ident $standard:literal $coarse_exact:expr;)* }
    ) => {
        &[
            $(builtin!(stringify!($plain), One, Some($plain_bound), |x, _| $plain(x), None),)*
            $(builtin!(stringify!($derived), $operands, Some($bound), $exact, None),)*
            builtin!("lgamma", One, None, |x, _| lgamma(x), None),
            $(
                builtin!(concat!("native_", stringify!($coarse)), $coarse_operands, None, $coarse_exact, Some($standard)),
                builtin!(concat!("half_", stringify!($coarse)), $coarse_operands, Some(8192), $coarse_exact, Some($standard)),
            )*
        ]
    };
}

pub const BUILTINS: &[Builtin] = table! {
    plain {
        acos 4 acosh 4 asin 4 asinh 4 atan 5 atanh 5 cbrt 2 cos 4 cosh 4 erf 16 erfc 16 exp 3 exp2 3 exp10 3 expm1 3
        log 3 log2 3 log10 3 log1p 2 sin 4 sinh 4 sqrt 3 tan 5 tanh 5 tgamma 16
    }
    derived {
        acospi One 5 |x, _| acos(x) / PI;
        asinpi One 5 |x, _| asin(x) / PI;
        atanpi One 5 |x, _| atan(x) / PI;
        atan2 Two 6 atan2;
        atan2pi Two 6 |x, y| atan2(x, y) / PI;
        sinpi One 4 |x, _| sinpi(x);
        cospi One 4 |x, _| cospi(x);
        tanpi One 6 |x, _| sinpi(x) / cospi(x);
        hypot Two 4 hypot;
        pow Two 16 pow;
        powr Two 16 pow;
        pown Counted 16 pow;
        rootn Counted 16 |x, n| pow(x.abs(), 1.0 / n).copysign(x);
        rsqrt One 2 |x, _| 1.0 / sqrt(x);
    }
    coarse {
        cos One "cos(x)" |x, _| cos(x);
        sin One "sin(x)" |x, _| sin(x);
        tan One "tan(x)" |x, _| tan(x);
        exp One "exp(x)" |x, _| exp(x);
        exp2 One "exp2(x)" |x, _| exp2(x);
        exp10 One "exp10(x)" |x, _| exp10(x);
        log One "log(x)" |x, _| log(x);
        log2 One "log2(x)" |x, _| log2(x);
        log10 One "log10(x)" |x, _| log10(x);
        sqrt One "sqrt(x)" |x, _| sqrt(x);
        rsqrt One "rsqrt(x)" |x, _| 1.0 / sqrt(x);
        recip One "1.0f / x" |x, _| 1.0 / x;
        divide Two "x / y" |x, y| x / y;
        powr Two "powr(x, y)" pow;
    }
};

impl Builtin {
    pub fn bound(&self, is_double: bool) -> Option<f64> {
        // A double's square root is correctly rounded.
        if is_double && self.name == "sqrt" { Some(0.5) } else { self.bound.map(f64::from) }
    }
}

/// Whole turns are taken off before the inexact product with pi.
fn sinpi(x: f64) -> f64 {
    let whole = x.round();
    sin((x - whole) * PI) * if whole % 2.0 == 0.0 { 1.0 } else { -1.0 }
}

fn cospi(x: f64) -> f64 {
    sinpi(0.5 - (x % 2.0).abs())
}
