//! What reading an image costs: `parse` is paid at start-up, `kernels` when the image is loaded.

use criterion::{Criterion, criterion_group, criterion_main};
use omptarget_image::Image;
use std::hint::black_box;

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/images/tools.rs"]
mod tools;

fn images(criterion: &mut Criterion) {
    let ptx = tools::ptx("sm_90");
    let bitcode = format!("{} -mcpu=gfx90a -c -emit-llvm", tools::AMDGCN);
    for (name, bytes) in [
        ("amdgpu", tools::code_object("gfx90a")),
        ("bitcode", tools::clang(tools::KERNEL, &bitcode)),
        ("cubin", tools::ptxas(&ptx, "-arch=sm_90").0),
        ("ptx", ptx),
    ] {
        criterion.bench_function(&format!("parse/{name}"), |bencher| {
            bencher.iter(|| Image::parse(black_box(&bytes)).unwrap());
        });
        let image = Image::parse(&bytes).unwrap();
        if !image.kernels().unwrap().is_empty() {
            criterion.bench_function(&format!("kernels/{name}"), |bencher| {
                bencher.iter(|| image.kernels().unwrap());
            });
        }
    }
}

criterion_group!(benches, images);
criterion_main!(benches);
