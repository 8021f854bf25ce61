//! AMDGPU code objects, as LLVM's "User Guide for AMDGPU Backend" describes them.

mod processor;

pub use processor::TargetId;

use crate::elf::Elf;
use crate::error::{ImageError, Result};
use crate::target::{Code, Processor, Target};
use crate::{Argument, ArgumentKind, Kernel};
use rmpv::ValueRef;

pub const MACHINE: u16 = object::elf::EM_AMDGPU;

const OS_ABI_HSA: u8 = 64;
const METADATA_NOTE: u32 = 32;
const METADATA: &str = "AMDGPU metadata";

pub fn target(elf: &Elf<'_>) -> Result<Target> {
    let identity = elf.identity();
    if identity.os_abi != OS_ABI_HSA {
        return Err(ImageError::Unsupported(
            "an AMDGPU object that is not for HSA".into(),
        ));
    }
    // Older versions lay out the hidden kernel arguments differently.
    let version = u32::from(identity.abi_version) + 2;
    if !(5..=6).contains(&version) {
        return Err(ImageError::Unsupported(format!(
            "AMDGPU code object version {version} (rebuild with -mcode-object-version=5 or 6)"
        )));
    }
    let id = match TargetId::from_elf_flags(elf.flags()) {
        Some(id) => id,
        // The metadata spells out the name of a processor that is newer than our table.
        None => string(&metadata(elf)?, "amdhsa.target")?
            .split_once("--")
            .and_then(|(_triple, id)| TargetId::parse(id))
            .ok_or_else(|| ImageError::damaged(METADATA, "it names no processor"))?,
    };
    Ok(Target {
        processor: Processor::Amdgpu(Some(id)),
        code: Code::Machine,
    })
}

pub fn kernels<'a>(elf: &Elf<'a>) -> Result<Vec<Kernel<'a>>> {
    let variables = elf.variables()?;
    let has = |name| variables.iter().any(|variable| variable.name == name);
    // Our device runtime prints through a ring. Early versions do not mark the kernels that do.
    let all_may_print = has("__omptarget_rs_output") && !has("__omptarget_rs_marks_printing");
    list(&metadata(elf)?, "amdhsa.kernels")
        .iter()
        .map(|map| kernel(map, all_may_print))
        .collect()
}

fn kernel<'a>(map: &ValueRef<'a>, mut may_print: bool) -> Result<Kernel<'a>> {
    let mut arguments = Vec::new();
    for argument in list(map, ".args") {
        let kind = match string(argument, ".value_kind")? {
            hidden if hidden.starts_with("hidden_") => {
                may_print |= hidden == "hidden_hostcall_buffer";
                continue;
            }
            "by_value" => ArgumentKind::Value,
            _ => ArgumentKind::Pointer,
        };
        let (offset, size) = (number(argument, ".offset")?, number(argument, ".size")?);
        arguments.push(Argument { offset, size, kind });
    }
    Ok(Kernel {
        name: string(map, ".name")?,
        mode: None,
        arguments: Some(arguments),
        argument_bytes: Some(number(map, ".kernarg_segment_size")?),
        registers: Some(number(map, ".vgpr_count")?),
        scalar_registers: Some(number(map, ".sgpr_count")?),
        shared_bytes: Some(number(map, ".group_segment_fixed_size")?),
        stack_bytes: Some(number(map, ".private_segment_fixed_size")?),
        dynamic_stack: field(map, ".uses_dynamic_stack") == Some(&ValueRef::Boolean(true)),
        may_print,
        max_threads: Some(number(map, ".max_flat_workgroup_size")?),
        warp_size: Some(number(map, ".wavefront_size")?),
    })
}

fn metadata<'a>(elf: &Elf<'a>) -> Result<ValueRef<'a>> {
    // Far deeper than real metadata, and shallow enough for any thread's stack.
    const MAX_DEPTH: usize = 32;
    let mut note = elf
        .note("AMDGPU", METADATA_NOTE)?
        .ok_or_else(|| ImageError::damaged(METADATA, "its note is missing"))?;
    rmpv::decode::read_value_ref_with_max_depth(&mut note, MAX_DEPTH)
        .map_err(|cause| ImageError::damaged(METADATA, cause))
}

fn as_str<'a>(value: &ValueRef<'a>) -> Option<&'a str> {
    match value {
        ValueRef::String(string) => (*string).into_str(),
        _ => None,
    }
}

fn field<'m, 'a>(map: &'m ValueRef<'a>, key: &str) -> Option<&'m ValueRef<'a>> {
    let ValueRef::Map(entries) = map else {
        return None;
    };
    entries
        .iter()
        .find(|(name, _)| as_str(name) == Some(key))
        .map(|(_, value)| value)
}

fn missing(key: &str) -> ImageError {
    ImageError::damaged(
        METADATA,
        format_args!("{key} is missing or has the wrong type"),
    )
}

fn string<'a>(map: &ValueRef<'a>, key: &str) -> Result<&'a str> {
    field(map, key).and_then(as_str).ok_or_else(|| missing(key))
}

fn number(map: &ValueRef<'_>, key: &str) -> Result<u32> {
    field(map, key)
        .and_then(|value| value.as_u64()?.try_into().ok())
        .ok_or_else(|| missing(key))
}

fn list<'m, 'a>(map: &'m ValueRef<'a>, key: &str) -> &'m [ValueRef<'a>] {
    match field(map, key) {
        Some(ValueRef::Array(items)) => items,
        _ => &[],
    }
}
