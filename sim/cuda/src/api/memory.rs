//! Allocating, registering and freeing memory.

use crate::driver::{Driver, Handle};
use crate::entry::{Out, exports};
use crate::error::{Code, Result, invalid, require};
use crate::queue::{self, Work};
use omptarget_sim_core::memory::{Allocation, Kind, host_has};

const PORTABLE: u32 = 1;
const REGISTER_READ_ONLY: u32 = 8;
const EVERY_DEVICE: u64 = u64::MAX;

impl Driver {
    /// The device address of a host address in a registered range.
    pub fn registered_address(&self, host: u64) -> Option<u64> {
        let (start, &base) = self.registered.range(..=host).next_back()?;
        (host - start < self.memory.find(base)?.size()).then(|| base + (host - start))
    }

    fn allocate(&mut self, result: Out<u64>, kind: Kind, size: u64) -> Result<&mut Allocation> {
        let device = self.current()?;
        result.check()?;
        require(size > 0, "the size is 0")?;
        let allocation = self
            .memory
            .allocate(device, kind, size)
            .ok_or(Code::OutOfMemory)?;
        result.set(allocation.base())?;
        Ok(allocation)
    }

    /// Frees at once, so that queued work which still needs the memory is found out.
    fn free(&mut self, address: u64, kinds: &[Kind]) -> Result {
        self.current()?;
        match self.memory.find(address) {
            Some(allocation) if allocation.base() != address => Err(invalid(format!(
                "{address:#x} is inside {}, not at its start",
                allocation.title()
            ))),
            Some(allocation) if !kinds.contains(&allocation.kind()) => Err(invalid(format!(
                "this function cannot free {}",
                allocation.title()
            ))),
            None if address != 0 => Err(invalid(format!("{address:#x} is not allocated"))),
            _ => {
                self.memory.free(address);
                Ok(())
            }
        }
    }
}

exports! {
    Health fn cuMemAlloc_v2(driver, address: Out<u64>, size: u64) {
        driver.allocate(address, Kind::Device, size).map(drop)
    }

    Health fn cuMemAllocManaged(driver, address: Out<u64>, size: u64, flags: u32) {
        require(matches!(flags, 1 | 2), "the flags must be CU_MEM_ATTACH_GLOBAL or CU_MEM_ATTACH_HOST")?;
        driver.allocate(address, Kind::Managed, size)?.reachable_from = EVERY_DEVICE;
        Ok(())
    }

    Health fn cuMemAllocHost_v2(driver, address: Out<u64>, size: u64) {
        // With unified addressing, every device reaches it.
        driver.allocate(address, Kind::Pinned, size)?.reachable_from = EVERY_DEVICE;
        Ok(())
    }

    Health fn cuMemHostAlloc(driver, address: Out<u64>, size: u64, flags: u32) {
        require(flags < 8, "the flags are not valid")?;
        driver.allocate(address, Kind::Pinned, size)?.reachable_from = EVERY_DEVICE;
        Ok(())
    }

    Health fn cuMemFree_v2(driver, address: u64) {
        driver.free(address, &[Kind::Device, Kind::Managed])
    }

    Health fn cuMemFreeHost(driver, address: u64) {
        driver.free(address, &[Kind::Pinned])
    }

    /// The memory exists at once, which is earlier than a caller may count on.
    Health fn cuMemAllocAsync(driver, address: Out<u64>, size: u64, stream: Handle) {
        driver.require_version(11020)?;
        driver.current_stream(stream)?;
        driver.allocate(address, Kind::Device, size).map(drop)
    }

    Health fn cuMemFreeAsync(driver, address: u64, stream: Handle) {
        driver.require_version(11020)?;
        let stream = driver.current_stream(stream)?;
        let allocation = driver.memory.find(address);
        require(allocation.is_some_and(|found| (found.base(), found.kind()) == (address, Kind::Device)), "that is not a device allocation")?;
        queue::enqueue(driver, stream, Work::Free(address)).map(drop)
    }

    Health fn cuMemHostRegister_v2(driver, host: u64, size: u64, flags: u32) {
        let device = driver.current()?;
        require(flags < 16, "the flags are not valid")?;
        require(size > 0 && host_has(host, size), "the range is empty or is not host memory")?;
        require(driver.memory.find(host).is_none(), "the driver allocated this memory itself")?;
        if driver.registered_address(host).is_some() || driver.registered.range(host..host + size).next().is_some() {
            return Err(Code::HostMemoryAlreadyRegistered.into());
        }
        // SAFETY: the caller must unregister the range before freeing it.
        let allocation = unsafe { driver.memory.register(device, host, size) }.ok_or(Code::OutOfMemory)?;
        allocation.read_only = flags & REGISTER_READ_ONLY != 0;
        if flags & PORTABLE != 0 {
            allocation.reachable_from = EVERY_DEVICE;
        }
        let base = allocation.base();
        driver.registered.insert(host, base);
        Ok(())
    }

    Health fn cuMemHostUnregister(driver, host: u64) {
        driver.current()?;
        let base = driver.registered.remove(&host).ok_or(Code::HostMemoryNotRegistered)?;
        driver.memory.free(base);
        Ok(())
    }

    /// Callers use this to ask whether memory is pinned, so a refusal is not reported.
    Health fn cuMemHostGetDevicePointer_v2(driver, address: Out<u64>, host: u64, flags: u32) {
        driver.current()?;
        require(flags == 0, "the flags must be 0")?;
        let pinned = driver.memory.find(host).filter(|allocation| allocation.kind() == Kind::Pinned).map(|_| host);
        address.set(pinned.or(driver.registered_address(host)).ok_or(Code::InvalidValue)?)
    }

    /// An address that the driver does not know is no error: its attributes are zero.
    Health fn cuPointerGetAttributes(driver, count: u32, attribute: *const u32, answer: *const Out<u32>, address: u64) {
        const MEMORY_TYPE: u32 = 2;
        const HOST: u32 = 1;
        const DEVICE: u32 = 2;
        require(count > 0, "no attribute is asked for")?;
        // SAFETY: each array is null, or has `count` elements.
        let (1, Some(&MEMORY_TYPE), Some(answer)) = (unsafe { (count, attribute.as_ref(), answer.as_ref()) }) else {
            return Err(Code::NotSupported.because("the simulator answers for the memory type alone"));
        };
        let allocation = driver.memory.find(driver.registered_address(address).unwrap_or(address));
        answer.set(allocation.map_or(0, |allocation| match allocation.kind() {
            Kind::Pinned | Kind::Registered => HOST,
            _ => DEVICE,
        }))
    }

    Health fn cuMemGetAddressRange_v2(driver, base: Out<u64>, size: Out<u64>, address: u64) {
        driver.current()?;
        let allocation = driver.memory.find(address).ok_or(Code::NotFound)?;
        base.set_if_wanted(allocation.base());
        size.set_if_wanted(allocation.size());
        Ok(())
    }

    Health fn cuMemGetInfo_v2(driver, free: Out<u64>, total: Out<u64>) {
        free.set_if_wanted(driver.memory.available(driver.current()?));
        total.set_if_wanted(driver.settings.memory);
        Ok(())
    }
}
