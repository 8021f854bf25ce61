//! Unoptimised, LLVM 23 looks for the overflow of a 16-bit product in bits 32 to 47 on AMD's GPUs.
//! So `__builtin_mul_overflow` multiplies in 32 bits instead.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::llvm::{Linkage, Module};

pub fn widen(module: &mut Module, _: &Compilation) -> Result<()> {
    for (product, extend) in [("smul", "sext"), ("umul", "zext")] {
        let calls = module.calls_of(&format!("llvm.{product}.with.overflow.i16"));
        if calls.is_empty() {
            continue;
        }
        let name = format!("omp.wide.{product}");
        module.link(&definition(&name, extend))?;
        let wide = module.function(&name).expect("it was just defined");
        wide.set_linkage(Linkage::Internal);
        calls.into_iter().for_each(|call| call.set_callee(wide));
    }
    Ok(())
}

fn definition(name: &str, extend: &str) -> String {
    format!(
        "define {{ i16, i1 }} @{name}(i16 %a, i16 %b) nounwind {{
  %left = {extend} i16 %a to i32
  %right = {extend} i16 %b to i32
  %whole = mul i32 %left, %right
  %low = trunc i32 %whole to i16
  %kept = {extend} i16 %low to i32
  %overflows = icmp ne i32 %kept, %whole
  %first = insertvalue {{ i16, i1 }} poison, i16 %low, 0
  %both = insertvalue {{ i16, i1 }} %first, i1 %overflows, 1
  ret {{ i16, i1 }} %both
}}"
    )
}
