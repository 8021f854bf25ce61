//! `omptarget inspect`: the images and kernels in a file, and whether they suit this machine.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use omptarget_image::{ArgumentKind, Embedded, Image, Kernel, find_images};
use omptarget_layout::Layout;

use crate::{machine, table};

#[derive(clap::Args)]
pub struct Arguments {
    /// An executable, a shared or static library, an object file or a bare GPU image
    file: PathBuf,
}

impl Arguments {
    pub fn write(&self, tree: &Layout, out: &mut impl Write) -> Result<()> {
        let name = self.file.display();
        let bytes = read(&self.file).with_context(|| format!("cannot read {name}"))?;
        let images = find_images(&bytes).with_context(|| name.to_string())?;
        match images.len() {
            0 => writeln!(
                out,
                "{name}: no device images; it was built without an offload target"
            )?,
            1 => writeln!(out, "{name}: 1 device image")?,
            count => writeln!(out, "{name}: {count} device images")?,
        }

        // One damaged image should not hide the others.
        let mut damaged = 0;
        for (index, embedded) in images.iter().enumerate() {
            write!(out, "\nImage {index}: ")?;
            match Image::parse(embedded.payload).and_then(|image| Ok((image.kernels()?, image))) {
                Ok((kernels, image)) => write_image(tree, embedded, &image, &kernels, out)?,
                Err(error) => {
                    writeln!(out, "{error}")?;
                    damaged += 1;
                }
            }
        }
        ensure!(
            damaged == 0,
            "{name}: {damaged} of {} images cannot be read",
            images.len()
        );
        Ok(())
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    ensure!(fs::metadata(file)?.is_file(), "it is not a regular file");
    Ok(fs::read(file)?)
}

fn write_image(
    tree: &Layout,
    embedded: &Embedded,
    image: &Image,
    kernels: &[Kernel],
    out: &mut impl Write,
) -> Result<()> {
    // A target's own text may end in the format, which has been said already.
    let target = image.target().to_string();
    write!(
        out,
        "{} for {}",
        image.format(),
        target.split(" (").next().unwrap_or(&target)
    )?;
    if !embedded.triple.is_empty() {
        write!(out, " ({})", embedded.triple)?;
    }
    writeln!(out, ", {} bytes", image.bytes().len())?;
    writeln!(out, "  Suits this machine: {}", verdict(tree, image))?;

    if !kernels.is_empty() {
        let heading = [
            "kernel",
            "mode",
            "registers",
            "scalar registers",
            "shared bytes",
            "stack bytes",
            "max threads",
            "arguments",
        ];
        table::write(
            out,
            "  ",
            heading,
            &kernels.iter().map(describe).collect::<Vec<_>>(),
        )?;
    }
    Ok(())
}

fn verdict(tree: &Layout, image: &Image) -> String {
    let devices = match machine::devices(tree, image.target().family()) {
        Ok(devices) => devices,
        Err(reason) => return format!("no: {reason}"),
    };
    let fits = |architecture: &&str| image.target().fit(architecture).is_some();
    let (mut suited, mut others): (Vec<_>, Vec<_>) = devices
        .iter()
        .map(|device| device.architecture.as_str())
        .partition(fits);
    suited.dedup();
    others.dedup();
    if suited.is_empty() {
        format!(
            "no: its {} devices are {}",
            image.target().family().name(),
            others.join(", ")
        )
    } else {
        format!("yes, its {}", suited.join(", "))
    }
}

fn describe(kernel: &Kernel) -> [String; 8] {
    let number = |value: Option<u32>| value.map(|value| value.to_string()).unwrap_or_default();
    let arguments = kernel
        .arguments
        .iter()
        .flatten()
        .map(|argument| match argument.kind {
            ArgumentKind::Pointer => "pointer".into(),
            ArgumentKind::Value | ArgumentKind::Unknown => format!("{}B", argument.size),
        });
    [
        kernel.name.into(),
        kernel.mode.map(|mode| mode.to_string()).unwrap_or_default(),
        number(kernel.registers),
        number(kernel.scalar_registers),
        number(kernel.shared_bytes),
        number(kernel.stack_bytes) + if kernel.dynamic_stack { " or more" } else { "" },
        number(kernel.max_threads),
        arguments.collect::<Vec<String>>().join(" "),
    ]
}
