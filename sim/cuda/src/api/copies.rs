//! Copies and fills.

use crate::device::MAX_PITCH;
use crate::driver::{Driver, Handle};
use crate::entry::{Locked, exports};
use crate::error::{Code, Result, invalid, require};
use crate::queue::{self, Location, Origin, Region, Transfer, Work};

type Locate = fn(&Driver, Region) -> Result<Location>;

/// One side of a copy, before it is checked.
type Side = (Locate, Region);

/// With no stream, the copy is one of those without `Async` in their names. These use the legacy
/// stream, and wait no more than the real ones promise to.
fn copy(driver: &mut Locked, target: Side, source: Side, stream: Option<Handle>) -> Result {
    let handle = driver.current_stream(stream.unwrap_or(0))?;
    if target.1.extent.contains(&0) {
        return Ok(());
    }
    let (target, source) = (target.0(driver, target.1)?, source.0(driver, source.1)?);
    let staged = stream.is_none()
        && source.pageable
        && !target.on_host
        && source.region.extent[1..] == [1, 1];
    let origin = if staged {
        let earlier = driver.implied_order(handle);
        queue::wait(driver, &earlier)?;
        // SAFETY: the range is mapped, and the caller vouches for it during the call.
        Origin::Pattern(
            unsafe {
                std::slice::from_raw_parts(
                    source.region.start as *const u8,
                    source.region.span() as usize,
                )
            }
            .to_vec(),
        )
    } else {
        Origin::Memory(source, None)
    };
    let clock = queue::enqueue(driver, handle, Work::Transfer(Transfer { target, origin }))?;
    if stream.is_none() && !staged && (source.on_host || target.on_host) {
        queue::wait(driver, &clock)
    } else {
        Ok(())
    }
}

fn copy_bytes(
    driver: &mut Locked,
    kinds: [Locate; 2],
    [target, source]: [u64; 2],
    size: u64,
    stream: Option<Handle>,
) -> Result {
    copy(
        driver,
        (kinds[0], Region::contiguous(target, size)),
        (kinds[1], Region::contiguous(source, size)),
        stream,
    )
}

const TO_DEVICE: [Locate; 2] = [Location::device, Location::host];
const TO_HOST: [Locate; 2] = [Location::host, Location::device];
const ON_DEVICE: [Locate; 2] = [Location::device, Location::device];
const BY_ADDRESS: [Locate; 2] = [Location::either, Location::either];

fn fill(
    driver: &mut Locked,
    start: u64,
    value: &[u8],
    [width, rows, pitch]: [u64; 3],
    stream: Handle,
) -> Result {
    let stream = driver.current_stream(stream)?;
    let size = value.len() as u64;
    let width = width.saturating_mul(size);
    if width == 0 || rows == 0 {
        return Ok(());
    }
    require(
        start.is_multiple_of(size) && pitch.is_multiple_of(size),
        "the address and the pitch must be aligned to the value's size",
    )?;
    require(
        rows == 1 || pitch >= width,
        "the pitch is less than the width",
    )?;
    let target = Location::device(
        driver,
        Region {
            start,
            extent: [width, rows, 1],
            pitches: [pitch, 0],
        },
    )?;
    queue::enqueue(
        driver,
        stream,
        Work::Transfer(Transfer {
            target,
            origin: Origin::Pattern(value.to_vec()),
        }),
    )
    .map(drop)
}

/// The part that `CUDA_MEMCPY2D` and `CUDA_MEMCPY3D` share in each of their sides.
#[repr(C)]
#[derive(Clone, Copy)]
struct Pointers {
    memory_type: u32,
    host: u64,
    device: u64,
    array: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Side2D {
    offset: [u64; 2],
    pointers: Pointers,
    pitch: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Side3D {
    offset: [u64; 3],
    level_of_detail: u64,
    pointers: Pointers,
    reserved: u64,
    pitch: u64,
    height: u64,
}

/// `CUDA_MEMCPY2D` or `CUDA_MEMCPY3D`.
#[repr(C)]
pub struct Rectangular<S, const DIMENSIONS: usize> {
    source: S,
    target: S,
    extent: [u64; DIMENSIONS],
}

impl From<Side2D> for Side3D {
    fn from(
        Side2D {
            offset: [x, y],
            pointers,
            pitch,
        }: Side2D,
    ) -> Self {
        Self {
            offset: [x, y, 0],
            level_of_detail: 0,
            pointers,
            reserved: 0,
            pitch,
            height: 0,
        }
    }
}

impl Side3D {
    fn side(&self, extent: [u64; 3]) -> Result<Side> {
        let (locate, base): (Locate, _) = match self.pointers.memory_type {
            1 => (Location::host, self.pointers.host),
            2 => (Location::device, self.pointers.device),
            3 => return Err(Code::NotSupported.because("CUDA arrays are not simulated")),
            4 => (Location::either, self.pointers.device),
            other => return Err(invalid(format!("{other} is not a memory type"))),
        };
        let [x, y, z] = self.offset;
        require(
            self.level_of_detail == 0 && self.reserved == 0,
            "the level of detail and the reserved fields must be 0",
        )?;
        require(
            self.pitch <= MAX_PITCH,
            "the pitch is above the device's limit",
        )?;
        require(
            extent[1..] == [1, 1] && self.pitch == 0 || self.pitch >= x.saturating_add(extent[0]),
            "the pitch is less than the offset plus the width",
        )?;
        require(
            extent[2] <= 1 && self.height == 0 || self.height >= y.saturating_add(extent[1]),
            "the height is less than the offset plus the rows",
        )?;
        let pitches = [self.pitch, self.pitch.saturating_mul(self.height)];
        let start = [
            x,
            y.saturating_mul(pitches[0]),
            z.saturating_mul(pitches[1]),
        ]
        .into_iter()
        .fold(base, u64::saturating_add);
        Ok((
            locate,
            Region {
                start,
                extent,
                pitches,
            },
        ))
    }
}

fn copy_rectangle<S: Copy + Into<Side3D>, const N: usize>(
    driver: &mut Locked,
    description: Option<&Rectangular<S, N>>,
    stream: Option<Handle>,
) -> Result {
    let description = description.ok_or_else(|| invalid("the description is null"))?;
    let extent = std::array::from_fn(|axis| description.extent.get(axis).copied().unwrap_or(1));
    copy(
        driver,
        description.target.into().side(extent)?,
        description.source.into().side(extent)?,
        stream,
    )
}

exports! {
    Health fn cuMemcpyHtoD_v2(driver, target: u64, source: u64, size: u64) {
        copy_bytes(driver, TO_DEVICE, [target, source], size, None)
    }

    Health fn cuMemcpyDtoH_v2(driver, target: u64, source: u64, size: u64) {
        copy_bytes(driver, TO_HOST, [target, source], size, None)
    }

    Health fn cuMemcpyDtoD_v2(driver, target: u64, source: u64, size: u64) {
        copy_bytes(driver, ON_DEVICE, [target, source], size, None)
    }

    Health fn cuMemcpy(driver, target: u64, source: u64, size: u64) {
        copy_bytes(driver, BY_ADDRESS, [target, source], size, None)
    }

    Health fn cuMemcpyHtoDAsync_v2(driver, target: u64, source: u64, size: u64, stream: Handle) {
        copy_bytes(driver, TO_DEVICE, [target, source], size, Some(stream))
    }

    Health fn cuMemcpyDtoHAsync_v2(driver, target: u64, source: u64, size: u64, stream: Handle) {
        copy_bytes(driver, TO_HOST, [target, source], size, Some(stream))
    }

    Health fn cuMemcpyDtoDAsync_v2(driver, target: u64, source: u64, size: u64, stream: Handle) {
        copy_bytes(driver, ON_DEVICE, [target, source], size, Some(stream))
    }

    Health fn cuMemcpyAsync(driver, target: u64, source: u64, size: u64, stream: Handle) {
        copy_bytes(driver, BY_ADDRESS, [target, source], size, Some(stream))
    }

    Health fn cuMemcpyPeerAsync(driver, target: u64, target_context: Handle, source: u64, source_context: Handle, size: u64, stream: Handle) {
        for (address, context) in [(target, target_context), (source, source_context)] {
            let device = driver.context_device(context)?;
            let elsewhere = driver.memory.find(address).is_some_and(|found| !found.kind().is_on_host() && found.device() != device);
            require(!elsewhere, "an address is not of the context that is given with it")?;
        }
        copy_bytes(driver, ON_DEVICE, [target, source], size, Some(stream))
    }

    Health fn cuMemcpy2D_v2 | cuMemcpy2DUnaligned_v2(driver, description: Option<&Rectangular<Side2D, 2>>) {
        copy_rectangle(driver, description, None)
    }

    Health fn cuMemcpy2DAsync_v2(driver, description: Option<&Rectangular<Side2D, 2>>, stream: Handle) {
        copy_rectangle(driver, description, Some(stream))
    }

    Health fn cuMemcpy3D_v2(driver, description: Option<&Rectangular<Side3D, 3>>) {
        copy_rectangle(driver, description, None)
    }

    Health fn cuMemcpy3DAsync_v2(driver, description: Option<&Rectangular<Side3D, 3>>, stream: Handle) {
        copy_rectangle(driver, description, Some(stream))
    }
}

/// The three forms of fill for each size of value. Not even the first waits.
macro_rules! fills {
    ($($value:ty: $plain:ident $queued:ident $rectangular:ident;)*) => {$(exports! {
        Health fn $plain(driver, start: u64, value: $value, count: u64) {
            fill(driver, start, &value.to_le_bytes(), [count, 1, 0], 0)
        }

        Health fn $queued(driver, start: u64, value: $value, count: u64, stream: Handle) {
            fill(driver, start, &value.to_le_bytes(), [count, 1, 0], stream)
        }

        Health fn $rectangular(driver, start: u64, pitch: u64, value: $value, width: u64, rows: u64, stream: Handle) {
            fill(driver, start, &value.to_le_bytes(), [width, rows, pitch], stream)
        }
    })*};
}

fills! {
    u8: cuMemsetD8_v2 cuMemsetD8Async cuMemsetD2D8Async;
    u16: cuMemsetD16_v2 cuMemsetD16Async cuMemsetD2D16Async;
    u32: cuMemsetD32_v2 cuMemsetD32Async cuMemsetD2D32Async;
}
