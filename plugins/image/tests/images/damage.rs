use crate::containers::version_2;
use crate::tools::{AMDGCN, KERNEL, clang, code_object, fat_object, ptx, ptxas};
use omptarget_image::{Image, ImageError, find_images};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use std::sync::LazyLock;

/// One file of each binary format.
static BINARIES: LazyLock<[Vec<u8>; 5]> = LazyLock::new(|| {
    [
        code_object("gfx90a"),
        ptxas(&PTX, "-arch=sm_90").0,
        clang(KERNEL, &format!("{AMDGCN} -mcpu=gfx90a -c -emit-llvm")),
        fat_object(),
        version_2(&PTX),
    ]
});
static PTX: LazyLock<Vec<u8>> = LazyLock::new(|| ptx("sm_90"));

fn read_everything(file: &[u8]) -> Result<(), ImageError> {
    for embedded in find_images(file)? {
        let image = Image::parse(embedded.payload)?;
        image.target().fit("sm_90");
        image.compiler_major();
        image.counters()?;
        image.kernels()?;
        image.variables()?;
    }
    Ok(())
}

#[test]
fn a_binary_cut_anywhere_is_called_truncated() {
    for file in BINARIES.iter() {
        read_everything(file).unwrap();
        for length in 4..file.len() {
            let result = read_everything(&file[..length]);
            assert!(
                matches!(result, Err(ImageError::Truncated { .. })),
                "{length}: {result:?}"
            );
        }
    }
}

#[test]
fn ptx_cut_inside_a_kernel_is_called_truncated() {
    let error = read_everything(&PTX[..PTX.len() - 200])
        .unwrap_err()
        .to_string();
    assert!(error.contains("truncated"), "{error}");
}

#[test]
fn a_section_or_segment_outside_the_file_is_named() {
    let word = |offset: usize| usize::from_le_bytes(BINARIES[0][offset..][..8].try_into().unwrap());
    let (segments, sections) = (word(32), word(40));
    for (size_field, part) in [
        (segments + 56 + 32, "segment 1"),
        (sections + 2 * 64 + 32, "section 2"),
    ] {
        let mut file = BINARIES[0].clone();
        file[size_field..][..8].fill(0xff);
        let error = Image::parse(&file).unwrap_err().to_string();
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn foreign_bytes_are_described() {
    let message = |bytes| Image::parse(bytes).unwrap_err().to_string();
    assert_eq!(message(b""), "the image is empty");
    assert!(message(b"#!/bin/sh\n").contains("starts with \"#!/bin/s\""));
    assert!(message(b"\x50\xed\x55\xba....").contains("fat binary"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_damage_gives_a_result_and_no_panic(
        which: Index,
        edits in prop::collection::vec((any::<Index>(), any::<u8>(), 1..9usize), 1..12),
    ) {
        let files: Vec<_> = BINARIES.iter().chain([&*PTX]).collect();
        let mut file = which.get(&files).to_vec();
        for (place, byte, run) in edits {
            let start = place.index(file.len());
            file[start..].iter_mut().take(run).for_each(|old| *old = byte);
        }
        if let Err(error) = read_everything(&file) {
            prop_assert!(!error.to_string().is_empty());
        }
    }
}
