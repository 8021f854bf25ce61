//! Finding devices and asking about them.

use super::write_text;
use crate::device;
use crate::entry::{Out, exports};
use crate::error::{invalid, require};
use std::ffi::c_char;

exports! {
    Init fn cuDeviceGetCount(driver, count: Out<i32>) {
        count.set(driver.devices.len() as i32)
    }

    Init fn cuDeviceGet(driver, device: Out<i32>, ordinal: i32) {
        device.set(driver.ordinal(ordinal)? as i32)
    }

    Init fn cuDeviceGetName(driver, name: *mut c_char, capacity: i32, device: i32) {
        let number = driver.devices[driver.ordinal(device)?].architecture.number;
        require(!name.is_null() && capacity > 0, "there is no room for the name")?;
        // SAFETY: the caller gives the buffer's capacity.
        unsafe { write_text(name, capacity as usize, &format!("Simulated sm_{number}")) };
        Ok(())
    }

    Init fn cuDeviceGetUuid | cuDeviceGetUuid_v2(driver, uuid: Out<[u8; 16]>, device: i32) {
        let mut bytes = *b"omptarget-sim-cu";
        bytes[15] = driver.ordinal(device)? as u8;
        uuid.set(bytes)
    }

    Init fn cuDeviceTotalMem_v2(driver, bytes: Out<u64>, device: i32) {
        driver.ordinal(device)?;
        bytes.set(driver.settings.memory)
    }

    Init fn cuDeviceGetAttribute(driver, value: Out<u32>, attribute: u32, device: i32) {
        let ordinal = driver.ordinal(device)?;
        let found = device::attribute(attribute, ordinal, driver.devices[ordinal].architecture, &driver.settings);
        value.set(found.ok_or_else(|| invalid(format!("there is no attribute {attribute}")))?)
    }

    Init fn cuDeviceCanAccessPeer(driver, can: Out<i32>, device: i32, peer: i32) {
        can.set((driver.ordinal(device)? != driver.ordinal(peer)?).into())
    }
}
