//! AMD's processors, and which code runs on which.

use std::fmt;

/// The low byte of `e_flags`, and the processor that it stands for.
#[rustfmt::skip]
const PROCESSORS: &[(u8, &str)] = &[
    (0x20, "gfx600"), (0x21, "gfx601"), (0x3a, "gfx602"),
    (0x22, "gfx700"), (0x23, "gfx701"), (0x24, "gfx702"), (0x25, "gfx703"), (0x26, "gfx704"),
    (0x3b, "gfx705"),
    (0x28, "gfx801"), (0x29, "gfx802"), (0x2a, "gfx803"), (0x3c, "gfx805"), (0x2b, "gfx810"),
    (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"), (0x30, "gfx908"),
    (0x31, "gfx909"), (0x3f, "gfx90a"), (0x32, "gfx90c"), (0x4c, "gfx942"), (0x4f, "gfx950"),
    (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"), (0x42, "gfx1013"),
    (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"), (0x3e, "gfx1034"),
    (0x3d, "gfx1035"), (0x45, "gfx1036"),
    (0x41, "gfx1100"), (0x46, "gfx1101"), (0x47, "gfx1102"), (0x44, "gfx1103"),
    (0x43, "gfx1150"), (0x4a, "gfx1151"), (0x55, "gfx1152"), (0x58, "gfx1153"),
    (0x48, "gfx1200"), (0x4e, "gfx1201"), (0x49, "gfx1250"), (0x5a, "gfx1251"),
    (0x51, "gfx9-generic"), (0x5f, "gfx9-4-generic"), (0x52, "gfx10-1-generic"),
    (0x53, "gfx10-3-generic"), (0x54, "gfx11-generic"), (0x59, "gfx12-generic"),
];

/// Each generic target, and the processors that run its code.
#[rustfmt::skip]
const GENERIC_TARGETS: &[(&str, &[&str])] = &[
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    ("gfx10-3-generic", &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    ("gfx11-generic", &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"]),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
];

/// A processor and its settings, such as `gfx90a:sramecc+:xnack-`. `None` leaves a setting open.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TargetId {
    pub processor: String,
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

impl TargetId {
    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = name.split(':');
        let processor = parts
            .next()
            .filter(|processor| processor.starts_with("gfx"))?;
        let mut id = Self {
            processor: processor.into(),
            sramecc: None,
            xnack: None,
        };
        for setting in parts {
            match setting {
                "sramecc+" | "sramecc-" => id.sramecc = Some(setting.ends_with('+')),
                "xnack+" | "xnack-" => id.xnack = Some(setting.ends_with('+')),
                _ => {}
            }
        }
        Some(id)
    }

    pub fn from_elf_flags(flags: u32) -> Option<Self> {
        let (_, processor) = PROCESSORS
            .iter()
            .find(|(number, _)| *number == flags as u8)?;
        // Two bits each: unsupported, any, off, on.
        let setting =
            |shift: u32| [None, None, Some(false), Some(true)][(flags >> shift & 3) as usize];
        Some(Self {
            processor: (*processor).into(),
            xnack: setting(8),
            sramecc: setting(10),
        })
    }

    /// `None` if code for `self` cannot run on `device`; higher for more specific code.
    pub fn closeness(&self, device: &Self) -> Option<u32> {
        let exact = self.processor == device.processor;
        let covers = |(generic, members): &(&str, &[&str])| {
            *generic == self.processor && members.contains(&device.processor.as_str())
        };
        if !exact && !GENERIC_TARGETS.iter().any(covers) {
            return None;
        }
        let setting = |image: Option<bool>, device| match image {
            None => Some(0),
            fixed => (fixed == device).then_some(1),
        };
        let settings = setting(self.sramecc, device.sramecc)? + setting(self.xnack, device.xnack)?;
        Some(if exact { 4 } else { 1 } + settings)
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}
