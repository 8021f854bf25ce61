use crate::tools::{NVPTX, REGIONS, clang, ptx, ptxas};
use crate::{MIXED_ARGUMENTS, layout};
use omptarget_image::{ExecutionMode, Format, Image};

fn assert_holds_kernel_c(image: &Image<'_>) {
    let [kernel] = &image.kernels().unwrap()[..] else {
        panic!("{image:?}: not one kernel")
    };
    assert_eq!((kernel.name, kernel.argument_bytes), ("mixed", Some(28)));
    assert_eq!(layout(kernel), MIXED_ARGUMENTS);
    let variables = image.variables().unwrap();
    assert!(
        variables
            .iter()
            .any(|variable| (variable.name, variable.size) == ("table", 12))
    );
}

#[test]
fn ptx_and_cubins_agree_with_ptxas() {
    for (architecture, shared_bytes) in [
        ("sm_80", 400),
        ("sm_90", 1424),
        ("sm_90a", 1424),
        ("sm_120", 1424),
    ] {
        let text = ptx(architecture);
        let image = Image::parse(&text).unwrap();
        assert_eq!(image.format(), Format::Ptx);
        assert_eq!(image.target().to_string(), format!("{architecture} (PTX)"));
        assert_holds_kernel_c(&image);

        let (cubin, report) = ptxas(&text, &format!("-arch={architecture}"));
        let image = Image::parse(&cubin).unwrap();
        assert_eq!(image.format(), Format::Cubin);
        assert_eq!(image.target().to_string(), architecture);
        assert_holds_kernel_c(&image);
        let kernel = &image.kernels().unwrap()[0];
        assert_eq!(kernel.shared_bytes, Some(shared_bytes));
        assert!(
            report.contains(&format!("Used {} registers", kernel.registers.unwrap())),
            "{report}"
        );
        assert!(
            report.contains(&format!(
                " {} bytes stack frame",
                kernel.stack_bytes.unwrap()
            )),
            "{report}"
        );
    }
}

#[test]
fn abi_version_7_keeps_the_architecture_elsewhere() {
    let (mut cubin, _) = ptxas(&ptx("sm_80"), "-arch=sm_80");
    // The OS ABI, its version and the flags, as ptxas 12.9 writes them.
    cubin[7..9].copy_from_slice(&[0x33, 7]);
    for (flags, architecture) in [
        (0x500550u32, "sm_80"),
        (0x5a055a, "sm_90"),
        (0x5a0d5a, "sm_90a"),
    ] {
        cubin[48..52].copy_from_slice(&flags.to_le_bytes());
        assert_eq!(
            Image::parse(&cubin).unwrap().target().to_string(),
            architecture
        );
    }
}

#[test]
fn memory_that_takes_no_room_in_a_relocatable_cubin_is_not_truncation() {
    let source = "int zeros[1 << 20];
        __attribute__((address_space(3), loader_uninitialized)) volatile int shared[10000];
        __attribute__((nvptx_kernel)) void k(int i) { zeros[i] = shared[i]; }";
    let (cubin, _) = ptxas(
        &clang(source, &format!("{NVPTX} -march=sm_90 -S")),
        "-arch=sm_90 -c",
    );
    assert_eq!(
        Image::parse(&cubin).unwrap().kernels().unwrap()[0].name,
        "k"
    );
}

#[test]
fn parameters_past_4096_bytes_are_read() {
    let source = "struct big { long v[2500]; };
        __attribute__((nvptx_kernel)) void k(int i, struct big b, long *out) { *out = b.v[7]; }";
    let text = clang(source, &format!("{NVPTX} -march=sm_90 -S"));
    for bytes in [ptxas(&text, "-arch=sm_90").0, text] {
        let kernels = Image::parse(&bytes).unwrap().kernels().unwrap();
        assert_eq!(layout(&kernels[0]), [(0, 4), (8, 20000), (20008, 8)]);
    }
}

#[test]
fn openmp_kernels_show_their_mode_and_thread_limit() {
    let flags =
        "-fopenmp --offload-arch=sm_90 --offload-device-only -nogpulib --cuda-feature=+ptx80 -S";
    let text = clang(REGIONS, flags);
    for bytes in [ptxas(&text, "-arch=sm_90 -c").0, text] {
        let kernels = Image::parse(&bytes).unwrap().kernels().unwrap();
        let found: Vec<_> = kernels
            .iter()
            .map(|kernel| (kernel.mode, kernel.max_threads))
            .collect();
        assert_eq!(
            found,
            [
                (Some(ExecutionMode::Generic), Some(128)),
                (Some(ExecutionMode::Spmd), Some(64))
            ]
        );
    }
}
