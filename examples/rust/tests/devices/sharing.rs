//! One runtime in the process, whichever side comes first.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, ptr};

use libloading::os::unix::Library as Loaded;
use libomptarget_rs::{Buffer, Device, Library, Memory, MemoryMut, Result, Stream};
use omptarget_examples::REGIONS;
use omptarget_testkit::{Build, Item, Target, UPSTREAM_RUNTIME, checkout, execute, tempdir, tree};

use crate::{assert_fails, device};

type Scale = unsafe extern "C" fn(*mut f64, usize, f64);
type Step = unsafe extern "C" fn(*mut f64, usize);

/// Built by `omptarget cc`, so its run path leads to the installed library.
fn clang_built_library() -> PathBuf {
    let target = Target::new(
        &env::var("API_ARCHITECTURE")
            .unwrap()
            .replace(env::consts::ARCH, "host"),
    );
    Build::new("examples/rust/c/regions.c")
        .target(target)
        .flags(["-fopenmp-version=51"])
        .shared()
        .binary()
        .path
}

fn is_loaded(library: &Path) -> bool {
    fs::read_to_string("/proc/self/maps")
        .unwrap()
        .contains(library.canonicalize().unwrap().to_str().unwrap())
}

fn is_preloaded() -> bool {
    env::var("LD_PRELOAD").is_ok_and(|libraries| libraries.contains("omptarget"))
}

fn scale_in_c(open: impl FnOnce() -> Loaded) -> Result<()> {
    let mut values = [1.0, 2.0];
    device()?.scope(|scope| {
        let mut mapped = scope.map_tofrom(&mut values)?;
        // Only the device has these, so the region must use our storage.
        mapped.write(&[3.0, 4.0])?;
        let library = open();
        // SAFETY: these are the functions' types, and there are two values.
        unsafe {
            library.get::<Scale>(b"scale").unwrap()(mapped.host_ptr()?, 2, 10.0);
            assert_eq!(
                library
                    .get::<extern "C" fn() -> i32>(b"device_count")
                    .unwrap()() as usize,
                Device::all()?.len()
            );
        }
        Ok(())
    })?;
    assert_eq!(values, [30.0, 40.0]);
    Ok(())
}

pub fn a_library_loaded_later_finds_the_map() -> Result<()> {
    let path = clang_built_library();
    // SAFETY: we built it.
    scale_in_c(|| unsafe { Loaded::new(path) }.unwrap())?;
    assert_eq!(is_loaded(&tree().path(Item::Library)), is_preloaded());
    Ok(())
}

/// Its run path leads to upstream's library, and it asks for upstream's symbol version.
pub fn a_library_linked_against_upstream_finds_the_map() -> Result<()> {
    let scratch = tempdir().unwrap();
    let path = scratch.path().join("regions.so");
    let mut clang = Command::new("clang-22");
    clang.args(Target::HOST.flags());
    clang.args("-shared -fPIC -fopenmp -Wl,-rpath".split(' '));
    clang.arg(format!(
        "-Wl,{}",
        Path::new(UPSTREAM_RUNTIME).parent().unwrap().display()
    ));
    execute(
        clang
            .arg(checkout().join("examples/rust/c/regions.c"))
            .arg("-o")
            .arg(&path),
    )
    .assert_success();
    // SAFETY: we built it.
    scale_in_c(|| unsafe { Loaded::new(path) }.unwrap())?;
    assert!(!is_loaded(Path::new(UPSTREAM_RUNTIME)));
    Ok(())
}

pub fn a_library_loaded_first_finds_the_map() -> Result<()> {
    // SAFETY: we built it.
    let library = unsafe { Loaded::new(clang_built_library()) }.unwrap();
    assert!(is_loaded(&tree().path(Item::Library)));
    scale_in_c(|| library)
}

pub fn c_cannot_suppress_or_delete_a_map() -> Result<()> {
    let mut values = [1.0];
    // SAFETY: our build script compiled it, these are its types, and there is one value.
    unsafe {
        let library = Library::load(REGIONS)?;
        let is_present: unsafe extern "C" fn(*const f64) -> i32 = library.function("is_present")?;
        library.function::<Step>("enter")?(values.as_mut_ptr(), 1);
        values[0] = 2.0;
        device()?.scope(|scope| {
            let host = scope.map_tofrom(&mut values)?.host_ptr()?;
            library.function::<Step>("delete")?(host, 1);
            library.function::<Scale>("scale")?(host, 1, 3.0);
            Ok(())
        })?;
        assert_eq!((values, is_present(values.as_ptr())), ([6.0], 0));
    }
    Ok(())
}

pub fn every_export_is_served() -> Result<()> {
    device()?;
    let exports = execute(
        Command::new("nm")
            .args(["-Dj", "--defined-only"])
            .arg(tree().path(Item::Library)),
    );
    let names: Vec<_> = exports
        .assert_success()
        .stdout
        .lines()
        .filter(|name| !name.starts_with("VERS"))
        .collect();
    assert!(names.contains(&"__tgt_target_kernel"));
    for name in names {
        // SAFETY: it is not called.
        let symbol = unsafe { Loaded::this().get::<*const c_void>(name.as_bytes()) };
        assert!(symbol.is_ok(), "mark {name} with #[export]");
    }
    Ok(())
}

pub fn upstreams_library_is_refused() -> Result<()> {
    // SAFETY: it is the distribution's library.
    std::mem::forget(unsafe { Loaded::new(UPSTREAM_RUNTIME) }.unwrap());
    // When ours is preloaded, C code binds to that.
    if is_preloaded() {
        return device().map(drop);
    }
    assert_fails(Device::all(), "libomptarget.so.22.1 was loaded first");
    Ok(())
}

pub fn cuda_handles_go_out_and_in() -> Result<()> {
    let device = Device::by_number(1)?;
    let (stream, mut owner) = (device.stream()?, device.buffer(&[1u8, 2])?);
    let handles = stream.native_handles();
    assert_eq!(
        Device::from_cuda(handles.device as i32, handles.context)?,
        device
    );
    assert_fails(
        Device::from_cuda(1, ptr::null_mut()),
        "not the primary context",
    );
    // SAFETY: the stream and the memory outlive these handles, and are not used meanwhile.
    unsafe {
        let mut memory = Buffer::from_device_ptr(device, owner.device_ptr_mut()?, 1);
        Stream::from_cuda(device, handles.stream)?.zero(&mut memory)?;
    }
    stream.wait()?;
    assert_eq!(owner.to_vec()?, [0, 2]);
    Ok(())
}
