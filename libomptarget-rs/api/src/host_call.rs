//! Calls a kernel for the host as the C function that it is.
//!
//! The host plugin cannot: it calls outlined regions, which take even floats as integers.

use std::mem;

use crate::signature::MAX_SLOTS;

/// The ABI has this many registers for each class, and puts the rest on the stack, a word for each.
const INTEGER_REGISTERS: usize = if cfg!(target_arch = "aarch64") { 8 } else { 6 };
const FLOAT_REGISTERS: usize = 8;

/// `floats` has a bit for each of `values` that is a floating-point number.
///
/// # Safety
/// `entry` is a function that takes these arguments, and is sound with them.
#[inline]
pub unsafe fn call(entry: usize, values: &[u64], floats: u32) {
    // As parameters, the first of these fill the integer registers and the others the stack.
    let (mut words, mut f) = ([0; MAX_SLOTS], [0.0; FLOAT_REGISTERS]);
    let (integers, stack) = words.split_at_mut(INTEGER_REGISTERS);
    let (mut free_integers, mut free_floats, mut free_stack) =
        (integers.iter_mut(), f.iter_mut(), stack.iter_mut());
    for (slot, &value) in values.iter().enumerate() {
        let is_in_register = if floats >> slot & 1 == 1 {
            free_floats
                .next()
                .map(|register| *register = f64::from_bits(value))
        } else {
            free_integers.next().map(|register| *register = value)
        };
        if is_in_register.is_none() {
            *free_stack.next().expect("there is room for every slot") = value;
        }
    }
    macro_rules! call_with {
        ($($float:ident)*; $($word:ident)*) => {{
            let ([$($float),*], [$($word),*]) = (f, words);
            // SAFETY: the caller's promise. A function ignores the registers and stack that it has
            // no use for.
            let kernel: extern "C" fn($($float: f64,)* $($word: u64),*) = unsafe { mem::transmute(entry) };
            kernel($($float,)* $($word),*)
        }};
    }
    call_with!(f0 f1 f2 f3 f4 f5 f6 f7; a b c d e g h i j k l m n o p q r s t u v w x y);
}
