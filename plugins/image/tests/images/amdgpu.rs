use crate::tools::{AMDGCN, KERNEL, Scratch, clang, code_object, run};
use crate::{MIXED_ARGUMENTS, layout};
use omptarget_image::{ArgumentKind, Format, Image};
use std::process::Command;

fn assert_agrees_with_readobj(processor: &str) {
    let bytes = code_object(processor);
    let file = Scratch::holding("hsaco", &bytes);
    let report = run(Command::new("llvm-readobj-22").arg("--notes").arg(&file.0));
    let field = |key: &str| {
        let (_, rest) = report
            .split_once(&format!("{key}:"))
            .unwrap_or_else(|| panic!("no {key}"));
        rest.lines().next().unwrap().trim().trim_matches('\'')
    };
    let number = |key| field(key).parse().ok();

    let image = Image::parse(&bytes).unwrap();
    assert_eq!(image.format(), Format::AmdgpuObject);
    assert_eq!(
        format!("amdgcn-amd-amdhsa--{}", image.target()),
        field("amdhsa.target")
    );
    assert_eq!(image.compiler_major(), Some(22));
    let [kernel] = &image.kernels().unwrap()[..] else {
        panic!("{processor}: not one kernel")
    };
    assert_eq!(kernel.name, "mixed");
    assert_eq!(layout(kernel), MIXED_ARGUMENTS);
    let kinds: Vec<_> = kernel
        .arguments
        .iter()
        .flatten()
        .map(|argument| argument.kind)
        .collect();
    assert_eq!(kinds[..2], [ArgumentKind::Pointer, ArgumentKind::Value]);
    assert_eq!(kernel.argument_bytes, number(".kernarg_segment_size"));
    assert_eq!(kernel.registers, number(".vgpr_count"));
    assert_eq!(kernel.scalar_registers, number(".sgpr_count"));
    assert_eq!(kernel.shared_bytes, number(".group_segment_fixed_size"));
    assert_eq!(kernel.stack_bytes, number(".private_segment_fixed_size"));
    assert_eq!(kernel.max_threads, number(".max_flat_workgroup_size"));
    assert_eq!(kernel.warp_size, number(".wavefront_size"));
    assert_eq!(
        kernel.dynamic_stack.to_string(),
        field(".uses_dynamic_stack")
    );
}

#[test]
fn every_processor_that_clang_knows_agrees_with_readobj() {
    let list = [
        "--target=amdgcn-amd-amdhsa",
        "-nogpulib",
        "-print-supported-cpus",
    ];
    let list = run(Command::new("clang-22").args(list));
    let processors: Vec<_> = list
        .split_whitespace()
        .filter(|word| word.starts_with("gfx"))
        .collect();
    assert!(processors.len() > 50, "{list}");
    processors.into_iter().for_each(assert_agrees_with_readobj);
}

#[test]
fn settings_agree_with_readobj() {
    [
        "gfx90a:xnack+",
        "gfx90a:sramecc-",
        "gfx942:sramecc+:xnack-",
        "gfx9-generic:xnack+",
    ]
    .into_iter()
    .for_each(assert_agrees_with_readobj);
}

#[test]
fn hidden_arguments_count_in_the_block_but_are_not_listed() {
    let bytes = clang(
        KERNEL,
        &format!("{AMDGCN} -mcpu=gfx90a -O0 -mcode-object-version=5"),
    );
    let kernels = Image::parse(&bytes).unwrap().kernels().unwrap();
    assert_eq!(layout(&kernels[0]), MIXED_ARGUMENTS);
    assert_eq!(kernels[0].argument_bytes, Some(32 + 256));
}

#[test]
fn a_processor_newer_than_our_table_is_named_by_the_metadata() {
    const PROCESSOR_IN_FLAGS: usize = 48;
    let mut bytes = code_object("gfx90a:xnack-");
    bytes[PROCESSOR_IN_FLAGS] = 0xfe;
    assert_eq!(
        Image::parse(&bytes).unwrap().target().to_string(),
        "gfx90a:xnack-"
    );
}

#[test]
fn an_old_code_object_version_is_refused() {
    let bytes = clang(
        KERNEL,
        &format!("{AMDGCN} -mcpu=gfx90a -mcode-object-version=4"),
    );
    let error = Image::parse(&bytes).unwrap_err().to_string();
    assert!(error.contains("code object version 4"), "{error}");
}
