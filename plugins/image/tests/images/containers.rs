use crate::tools::{REGIONS, Scratch, clang, code_object, fat_object, run};
use omptarget_image::{Format, Image, find_images};
use std::process::Command;

fn targets(file: &[u8]) -> Vec<String> {
    let target = |payload| Image::parse(payload).unwrap().target().to_string();
    let mut targets: Vec<_> = find_images(file)
        .unwrap()
        .iter()
        .map(|found| target(found.payload))
        .collect();
    targets.sort();
    targets
}

/// Containers as clang 23 writes them: an entry that holds only labels, then one with `payload`.
pub fn version_2(payload: &[u8]) -> Vec<u8> {
    const STRINGS: u64 = 32 + 2 * 40 + 24;
    let (image, size) = (STRINGS + 16, payload.len() as u64);
    let words = [
        &[0x2_ad10_ff10, image + size, 32, 2][..],
        &[1 << 32, 0, 0, 0, 0],
        &[0x1_0001, STRINGS - 24, 1, image, size],
        &[STRINGS, STRINGS + 5, 6],
    ];
    let head = words.concat().into_iter().flat_map(u64::to_le_bytes);
    head.chain(*b"arch\0gfx90a_____")
        .chain(payload.iter().copied())
        .collect()
}

#[test]
fn an_object_file_and_its_archive_hold_bitcode_for_each_target() {
    let object = Scratch::holding("o", &fat_object());
    let archive = Scratch::holding("a", b"!<arch>\n");
    run(Command::new("llvm-ar-22")
        .arg("r")
        .arg(&archive.0)
        .arg(&object.0));
    for file in [object.read(), archive.read()] {
        assert_eq!(
            targets(&file),
            [
                "gfx90a:xnack+ (bitcode)",
                "sm_90 (bitcode)",
                "x86_64 (bitcode)"
            ]
        );
        let first = find_images(&file).unwrap()[0].payload;
        assert_eq!(Image::parse(first).unwrap().compiler_major(), Some(22));
        let labels = ("nvptx64-nvidia-cuda", "sm_90");
        assert!(
            find_images(&file)
                .unwrap()
                .iter()
                .any(|found| (found.triple, found.architecture) == labels)
        );
    }
}

#[test]
fn a_shared_library_holds_a_host_image_with_its_kernels() {
    let triple = omptarget_testkit::host_triple();
    let flags = &format!("-fopenmp -fopenmp-targets={triple} -shared -fPIC -nostdlib");
    let library = clang("void f(int x) {\n#pragma omp target\nx++; }", flags);
    assert_eq!(targets(&library), [std::env::consts::ARCH]);
    let image = Image::parse(find_images(&library).unwrap()[0].payload).unwrap();
    assert_eq!(
        (image.format(), image.compiler_major()),
        (Format::HostObject, Some(22))
    );
    let kernels = image.kernels().unwrap();
    assert!(
        kernels.len() == 1 && kernels[0].name.ends_with("_f_l2"),
        "{kernels:?}"
    );
}

#[test]
fn a_file_that_does_not_offload_has_no_images() {
    assert!(targets(&clang(REGIONS, "-c")).is_empty());
}

#[test]
fn bare_images_and_padded_version_2_containers_are_found() {
    let payload = code_object("gfx90a");
    assert_eq!(targets(&payload), ["gfx90a"]);
    let joined = [version_2(&payload), vec![0; 5], version_2(&payload)].concat();
    assert_eq!(targets(&joined), ["gfx90a", "gfx90a"]);
    assert_eq!(find_images(&joined).unwrap()[1].architecture, "gfx90a");
}
