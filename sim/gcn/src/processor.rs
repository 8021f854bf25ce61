//! The processors whose code is executed. They share most opcodes, and give a few other meanings.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    /// CDNA 2: the MI200 series.
    Gfx90a,
    /// CDNA 3: MI300A and MI300X.
    Gfx942,
}

impl Processor {
    pub const ALL: [Self; 2] = [Self::Gfx90a, Self::Gfx942];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gfx90a => "gfx90a",
            Self::Gfx942 => "gfx942",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.name() == name)
    }
}
