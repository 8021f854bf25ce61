//! The directory names under which clang looks for a target's runtimes.

/// The triple of NVIDIA's GPUs.
pub const NVPTX: &str = "nvptx64-nvidia-cuda";
/// The triple of AMD's GPUs.
pub const AMDGCN: &str = "amdgcn-amd-amdhsa";

/// The spelling of `triple` that clang uses for its per-target directories.
pub fn normalise_triple(triple: &str) -> String {
    let (arch, rest) = triple.split_at(triple.find('-').unwrap_or(triple.len()));
    let arch = match arch {
        _ if arch.starts_with("amdgcn") => return AMDGCN.into(),
        _ if arch.starts_with("nvptx") => return NVPTX.into(),
        "amd64" => "x86_64",
        "arm64" => "aarch64",
        "i486" | "i586" | "i686" => "i386",
        other => other,
    };
    // `x86_64-linux-gnu` leaves out the vendor.
    let vendor = if rest.starts_with("-linux") {
        "-unknown"
    } else {
        ""
    };
    format!("{arch}{vendor}{rest}")
}
