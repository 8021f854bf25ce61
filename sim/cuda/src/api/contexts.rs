//! Primary contexts, their limits and their peers.

use crate::device::MAX_STACK;
use crate::driver::{CONTEXTS, Handle};
use crate::entry::{Locked, Out, exports};
use crate::error::{Code, Result, require};
use crate::queue;

const STACK_SIZE: u32 = 0;
const PRINTF_FIFO_SIZE: u32 = 1;
const MALLOC_HEAP_SIZE: u32 = 2;

fn synchronize(driver: &mut Locked, device: usize) -> Result {
    let clock = driver.queues.everything(|stream| stream.device == device);
    queue::wait(driver, &clock)
}

fn reset(driver: &mut Locked, device: usize) {
    // A context can be released after a fault, too.
    let _ = synchronize(driver, device);
    driver.reset(device);
}

/// Each thread's stack has its top first.
fn pop() -> Handle {
    let mut contexts = CONTEXTS.get();
    let top = std::mem::take(&mut contexts[0]);
    contexts.rotate_left(1);
    CONTEXTS.set(contexts);
    top
}

fn push(context: Handle) -> Result {
    let mut contexts = CONTEXTS.get();
    contexts.rotate_right(1);
    require(
        std::mem::replace(&mut contexts[0], context) == 0,
        "the simulator's stack of contexts is full",
    )?;
    CONTEXTS.set(contexts);
    Ok(())
}

exports! {
    Init fn cuDevicePrimaryCtxRetain(driver, context: Out<Handle>, device: i32) {
        let device = driver.ordinal(device)?;
        context.set(driver.devices[device].context)?;
        driver.devices[device].state.retains += 1;
        Ok(())
    }

    Init fn cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2(driver, device: i32) {
        let device = driver.ordinal(device)?;
        match driver.devices[device].state.retains {
            0 => return Err(Code::InvalidContext.because("the context is not retained")),
            1 => reset(driver, device),
            _ => driver.devices[device].state.retains -= 1,
        }
        Ok(())
    }

    Init fn cuDevicePrimaryCtxSetFlags | cuDevicePrimaryCtxSetFlags_v2(driver, device: i32, flags: u32) {
        let device = driver.ordinal(device)?;
        require(flags <= 0xff && (flags & 7).count_ones() <= 1, "the flags are not valid")?;
        driver.devices[device].state.flags = flags;
        Ok(())
    }

    Init fn cuDevicePrimaryCtxGetState(driver, device: i32, flags: Out<u32>, active: Out<i32>) {
        let state = &driver.devices[driver.ordinal(device)?].state;
        flags.set(state.flags)?;
        active.set((state.retains > 0).into())
    }

    Init fn cuCtxGetCurrent(_, context: Out<Handle>) {
        context.set(CONTEXTS.get()[0])
    }

    Init fn cuCtxSetCurrent(driver, context: Handle) {
        if context == 0 {
            pop();
            return Ok(());
        }
        driver.context_device(context)?;
        pop();
        push(context)
    }

    Init fn cuCtxPushCurrent_v2(driver, context: Handle) {
        driver.context_device(context)?;
        push(context)
    }

    Init fn cuCtxPopCurrent_v2(_, context: Out<Handle>) {
        let top = pop();
        context.set_if_wanted(top);
        if top == 0 { Err(Code::InvalidContext.because("this thread has no current context")) } else { Ok(()) }
    }

    Init fn cuCtxGetDevice(driver, device: Out<i32>) {
        device.set(driver.current()? as i32)
    }

    Health fn cuCtxSynchronize(driver) {
        let device = driver.current()?;
        synchronize(driver, device)
    }

    Health fn cuCtxGetLimit(driver, value: Out<u64>, limit: u32) {
        let state = &driver.devices[driver.current()?].state;
        value.set(match limit {
            STACK_SIZE => state.stack_limit,
            PRINTF_FIFO_SIZE => state.printf_limit,
            MALLOC_HEAP_SIZE => state.heap.limit,
            _ => return Err(Code::UnsupportedLimit.into()),
        })
    }

    Health fn cuCtxSetLimit(driver, limit: u32, value: u64) {
        let (device, memory) = (driver.current()?, driver.settings.memory);
        let state = &mut driver.devices[device].state;
        match limit {
            STACK_SIZE => {
                require(value <= MAX_STACK, "a thread's stack is at most 512 KiB")?;
                state.stack_limit = value.next_multiple_of(16);
            }
            PRINTF_FIFO_SIZE => {
                require(!state.printf_in_use, "a kernel that uses printf has already been launched")?;
                state.printf_limit = value;
            }
            MALLOC_HEAP_SIZE if value > memory => return Err(Code::OutOfMemory.into()),
            MALLOC_HEAP_SIZE => {
                require(!state.heap_in_use, "a kernel that uses malloc has already been launched")?;
                state.heap.limit = value;
            }
            _ => return Err(Code::UnsupportedLimit.into()),
        }
        Ok(())
    }

    Health fn cuCtxEnablePeerAccess(driver, context: Handle, flags: u32) {
        let (device, peer) = (driver.current()?, driver.context_device(context)?);
        require(flags == 0, "the flags must be 0")?;
        if device == peer {
            return Err(Code::InvalidContext.because("a context cannot be its own peer"));
        }
        let peers = &mut driver.devices[device].state.peers;
        if std::mem::replace(peers, *peers | 1 << peer) >> peer & 1 != 0 { Err(Code::PeerAccessAlreadyEnabled.into()) } else { Ok(()) }
    }

    Health fn cuCtxDisablePeerAccess(driver, context: Handle) {
        let (device, peer) = (driver.current()?, driver.context_device(context)?);
        let peers = &mut driver.devices[device].state.peers;
        if std::mem::replace(peers, *peers & !(1 << peer)) >> peer & 1 == 0 { Err(Code::PeerAccessNotEnabled.into()) } else { Ok(()) }
    }
}
