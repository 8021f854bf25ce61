//! The install tree, inside a command that `cargo install` puts in place alone.

#![forbid(unsafe_code)]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

static ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tree.tar.gz"));

/// The prefix of the carried tree, which is unpacked on first use. `None` if this build carries none.
pub fn prefix() -> Result<Option<PathBuf>> {
    if ARCHIVE.is_empty() {
        return Ok(None);
    }
    // Programs keep this path as their run path, so it is data and not a cache.
    let data = env::var_os("XDG_DATA_HOME")
        .map(PathBuf::from)
        .filter(|dir| dir.is_absolute());
    let data = data
        .or_else(|| Some(env::home_dir()?.join(".local/share")))
        .context("neither XDG_DATA_HOME nor HOME is set")?;
    let prefix = data.join(concat!(
        "omptarget/",
        env!("CARGO_PKG_VERSION"),
        "-",
        env!("TREE_DIGEST")
    ));
    if !prefix.exists() {
        // Many ranks may start at once: each unpacks its own copy, and the first rename wins.
        let scratch = prefix.with_added_extension(process::id().to_string());
        let result = unpack(&scratch).and_then(|()| Ok(fs::rename(&scratch, &prefix)?));
        let _ = fs::remove_dir_all(&scratch);
        if !prefix.exists() {
            result.with_context(|| {
                format!("cannot unpack the libraries into {}", prefix.display())
            })?;
        }
    }
    Ok(Some(prefix))
}

fn unpack(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir)?;
    let mut tar = Command::new("tar")
        .args(["--no-same-owner", "-xzf", "-"])
        .current_dir(dir)
        .stdin(Stdio::piped())
        .spawn()
        .context("cannot run tar")?;
    let written = tar.stdin.take().expect("it is piped").write_all(ARCHIVE);
    ensure!(tar.wait()?.success() && written.is_ok(), "tar failed");
    Ok(())
}
