//! The types of operands. Values travel as `u64`, signed ones sign-extended.

use std::marker::PhantomData;

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    U16,
    I16,
    F16,
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
    /// One bit of a lane mask, or SCC for scalar operations.
    Flag,
    /// The lane's own number.
    Lane,
}

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Self::U16 | Self::I16 | Self::F16 => 16,
            Self::U32 | Self::I32 | Self::F32 | Self::Lane => 32,
            Self::U64 | Self::I64 | Self::F64 | Self::Flag => 64,
        }
    }

    pub fn is_wide(self) -> bool {
        self.bits() == 64
    }
}

pub trait Value: Copy {
    const TYPE: Type;
    fn unpack(bits: u64) -> Self;
    fn pack(self) -> u64;
}

macro_rules! values {
    ($($type:ty: $tag:ident, |$bits:ident| $unpack:expr, |$value:ident| $pack:expr;)*) => {$(
        impl Value for $type {
            const TYPE: Type = Type::$tag;
            #[inline]
            fn unpack($bits: u64) -> Self { $unpack }
            #[inline]
            fn pack(self) -> u64 { let $value = self; $pack }
        }
    )*};
}

values! {
    u16: U16, |bits| bits as u16, |value| value.into();
    i16: I16, |bits| bits as i16, |value| value as u64;
    f16: F16, |bits| f16::from_bits(bits as u16), |value| value.to_bits().into();
    u32: U32, |bits| bits as u32, |value| value.into();
    i32: I32, |bits| bits as i32, |value| value as u64;
    f32: F32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    u64: U64, |bits| bits, |value| value;
    i64: I64, |bits| bits as i64, |value| value as u64;
    f64: F64, |bits| f64::from_bits(bits), |value| value.to_bits();
    Flag: Flag, |bits| Flag(bits != 0), |value| value.0.into();
    Lane: Lane, |bits| Lane(bits as u32), |value| value.0.into();
}

#[derive(Clone, Copy)]
pub struct Flag(pub bool);

#[derive(Clone, Copy)]
pub struct Lane(pub u32);

/// An integer result before it wraps to `T` or, with the `clamp` modifier, saturates.
#[derive(Clone, Copy)]
pub struct Exact<T>(i64, PhantomData<T>);

pub fn exact<T>(value: i64) -> Exact<T> {
    Exact(value, PhantomData)
}

impl<T: Value> Value for Exact<T> {
    const TYPE: Type = T::TYPE;
    fn unpack(bits: u64) -> Self {
        exact(bits as i64)
    }
    fn pack(self) -> u64 {
        self.0 as u64
    }
}

/// What an operation yields: a value, a flag, or both.
pub trait Output {
    const VALUE: Option<Type>;
    const FLAG: bool;
    fn split(self) -> (u64, bool);
}

impl<T: Value> Output for T {
    const VALUE: Option<Type> = Some(T::TYPE);
    const FLAG: bool = false;
    #[inline]
    fn split(self) -> (u64, bool) {
        (self.pack(), false)
    }
}

impl<T: Value> Output for (T, bool) {
    const VALUE: Option<Type> = Some(T::TYPE);
    const FLAG: bool = true;
    #[inline]
    fn split(self) -> (u64, bool) {
        (self.0.pack(), self.1)
    }
}

impl Output for bool {
    const VALUE: Option<Type> = None;
    const FLAG: bool = true;
    #[inline]
    fn split(self) -> (u64, bool) {
        (0, self)
    }
}
