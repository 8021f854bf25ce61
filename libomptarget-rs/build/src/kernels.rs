//! Plain kernels: one compilation for each target, with the device runtime as their C library.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::Result;
use omptarget_layout::{AMDGCN, Item, NVPTX};
use omptarget_toolchain::{joined, vendor};

use crate::tools::Tools;
use crate::{Build, Vendor, container};

pub fn build(
    build: &Build,
    tools: &Tools,
    targets: &[(Vendor, &str)],
    output: &Path,
) -> Result<()> {
    let (mut image, part) = (Vec::new(), tools.scratch("kernels"));
    for &(vendor, processor) in targets {
        let words = |text: String| text.split(' ').map(OsString::from).collect::<Vec<_>>();
        let gpu = "-flto -nogpulib -nostdlib -nostdlibinc -fno-exceptions -fconvergent-functions";
        let (triple, mut options) = match vendor {
            Vendor::Host => (&*tools.compiler.host_triple, words("-shared -fPIC".into())),
            Vendor::Amd => (AMDGCN, words(format!("{gpu} -mcpu={processor}"))),
            Vendor::Nvidia => {
                let ptx = vendor::later_ptx_version(processor).unwrap_or(80);
                let mut options = words(format!(
                    "{gpu} -march={processor} --cuda-feature=+ptx{ptx} -Wl,--plugin-opt=-mattr=+ptx{ptx}"
                ));
                options.push(joined("--cuda-path=", &tools.tree.path(Item::PtxToolkit)));
                (NVPTX, options)
            }
        };
        options.push(format!("--target={triple}").into());
        options.extend(vendor::char_as_on_host(&tools.compiler.host_triple).map(OsString::from));
        let link = match vendor {
            Vendor::Host => vec!["-lm".into()],
            _ => vec![
                joined("-L", &tools.tree.path(Item::DeviceDir(triple))),
                "-lompdevice".into(),
            ],
        };
        tools.compile(build, &options, &link, &part)?;
        let architecture = if vendor == Vendor::Host {
            ""
        } else {
            processor
        };
        image.extend(container::wrap(triple, architecture, &fs::read(&part)?));
    }
    Ok(fs::write(output, image)?)
}
