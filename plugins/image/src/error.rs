//! Why bytes are not a usable image.

use std::fmt::Display;

pub(crate) type Result<T> = std::result::Result<T, ImageError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    #[error("the image is empty")]
    Empty,
    #[error("not an ELF file, PTX or LLVM bitcode: it starts with \"{start}\"")]
    Unrecognised { start: String },
    #[error("truncated: {part} ends at byte {end}, but there are only {size} bytes")]
    Truncated { part: String, end: u64, size: u64 },
    #[error("damaged {part}: {cause}")]
    Damaged { part: &'static str, cause: String },
    #[error("{0} is not supported")]
    Unsupported(String),
}

impl ImageError {
    pub(crate) fn damaged(part: &'static str, cause: impl Display) -> Self {
        Self::Damaged {
            part,
            cause: cause.to_string(),
        }
    }

    pub(crate) fn unrecognised(bytes: &[u8]) -> Self {
        const FATBINARY: &[u8] = &[0x50, 0xed, 0x55, 0xba];
        const SPIRV: &[u8] = &[0x03, 0x02, 0x23, 0x07];
        match bytes.get(..4) {
            Some(FATBINARY) => Self::Unsupported("a CUDA fat binary".into()),
            Some(SPIRV) => Self::Unsupported("SPIR-V".into()),
            _ => Self::Unrecognised {
                start: bytes[..bytes.len().min(8)].escape_ascii().to_string(),
            },
        }
    }
}

/// The `size` bytes at `offset`, or an error that names `part`.
pub(crate) fn slice(bytes: &[u8], offset: u64, size: u64, part: impl Display) -> Result<&[u8]> {
    let end = offset.saturating_add(size);
    if end > bytes.len() as u64 {
        return Err(ImageError::Truncated {
            part: part.to_string(),
            end,
            size: bytes.len() as u64,
        });
    }
    Ok(&bytes[offset as usize..end as usize])
}

pub(crate) fn text<'a>(bytes: &'a [u8], part: &'static str) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|cause| ImageError::damaged(part, cause))
}
