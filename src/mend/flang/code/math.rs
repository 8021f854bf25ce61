//! Mathematical functions that a GPU's back end cannot compile by itself, or gets wrong.

use anyhow::Result;

use crate::mend::llvm::{Module, Opcode, Value};
use crate::mend::{Compilation, Device};

/// What both vendors' libraries have under libm's name.
const LIBM: &str = "acos acosh asin asinh atan atan2 atanh cos cosh cospi erf erfc exp exp10 exp2 expm1 fmod hypot \
    j0 j1 ldexp lgamma log log10 log1p log2 nextafter pow sin sinh sinpi tan tanh tgamma y0 y1";
const NVIDIA_ONLY: &str = "jn powi yn";

pub fn call_vendor_library(module: &mut Module, compilation: &Compilation) -> Result<()> {
    for function in module
        .functions()
        .into_iter()
        .filter(|function| function.is_declaration())
    {
        if let Some(name) = replacement(&function.name(), compilation.device) {
            let replacement = module.declare(&name, function.content_type());
            function.replace_with(replacement);
        }
    }
    // Both back ends divide, round and multiply back, which loses the remainder of a large number.
    let instructions = module.defined_functions().flat_map(Value::instructions);
    for remainder in instructions.filter(|instruction| instruction.is(Opcode::Remainder)) {
        let name = format!(
            "__omptarget_rs_fortran_remainder_{}",
            module.size_of(remainder.kind())
        );
        remainder.replace_with(module.before(remainder).call(
            &name,
            remainder.kind(),
            &remainder.operands(),
        ));
    }
    Ok(())
}

/// For a libm function such as `sinf`, or an intrinsic such as `llvm.sin.f32`.
fn replacement(function: &str, device: Device) -> Option<String> {
    let own = if device == Device::Nvidia {
        NVIDIA_ONLY
    } else {
        ""
    };
    let is_known = |name: &str| {
        LIBM.split_whitespace()
            .chain(own.split(' '))
            .any(|known| known == name && !name.is_empty())
    };
    let (name, is_single) = match function.split('.').collect::<Vec<_>>()[..] {
        ["llvm", "lround" | "llround", integer, real] => {
            return Some(format!("__omptarget_rs_fortran_nint_{integer}_{real}"));
        }
        // AMD's back end has instructions for some, and flang already calls the library for the rest.
        [
            "llvm",
            "exp" | "exp2" | "exp10" | "log" | "log2" | "log10",
            "f32",
        ]
        | ["llvm", "ldexp", ..]
            if device == Device::Amd =>
        {
            return None;
        }
        ["llvm", name, real @ ("f32" | "f64")] | ["llvm", name, real @ ("f32" | "f64"), "i32"] => {
            (name, real == "f32")
        }
        [name] if is_known(name) => (name, false),
        [name] => (name.strip_suffix('f')?, true),
        _ => return None,
    };
    is_known(name).then(|| match device {
        Device::Nvidia => format!("__nv_{name}{}", if is_single { "f" } else { "" }),
        _ => format!("__ocml_{name}_f{}", if is_single { 32 } else { 64 }),
    })
}
