//! The interoperability routines (OpenMP 5.2, 18.12).
//!
//! Identifiers and names are those of the OpenMP ARB's "Additional Definitions".

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use omptarget_core::internal::Family;

use super::Interop;

const NO_VALUE: c_int = 1;
const SUCCESS: c_int = 0;
const EMPTY: c_int = -1;
const OUT_OF_RANGE: c_int = -2;
const IS_INTEGER: c_int = -3;
const IS_POINTER: c_int = -4;
const IS_STRING: c_int = -5;
const OTHER: c_int = -6;

/// By property, from -1 downwards.
const NAMES: [&CStr; 9] = [
    c"fr_id",
    c"fr_name",
    c"vendor",
    c"vendor_name",
    c"device_num",
    c"platform",
    c"device",
    c"device_context",
    c"targetsync",
];

enum Value {
    Integer(isize),
    Text(&'static CStr),
    /// With the name of its C type.
    Handle(*mut c_void, &'static CStr),
    /// An `hsa_agent_t` is a structure, so the program gets its address, as it does from GCC.
    Agent(*const *mut c_void),
}

fn name_of(property: c_int) -> Option<&'static CStr> {
    NAMES.get(usize::try_from(-1 - property).ok()?).copied()
}

fn value_of(interop: Option<&Interop>, property: c_int) -> Result<Value, c_int> {
    use Family::{Amdgpu, Cuda, Host};
    use Value::{Agent, Handle, Integer, Text};
    let interop = interop.ok_or(EMPTY)?;
    let (handles, has_stream) = (interop.handles, interop.stream.is_some());
    Ok(
        match (
            name_of(property).ok_or(OUT_OF_RANGE)?.to_bytes(),
            interop.device.family(),
        ) {
            (b"fr_id", Cuda) => Integer(1),
            (b"fr_id", Amdgpu) => Integer(7),
            (b"fr_name", Cuda) => Text(c"cuda"),
            (b"fr_name", Amdgpu) => Text(c"hsa"),
            (b"vendor", Cuda) => Integer(11),
            (b"vendor", Amdgpu) => Integer(1),
            (b"vendor", Host) => Integer(0),
            (b"vendor_name", Cuda) => Text(c"nvidia"),
            (b"vendor_name", Amdgpu) => Text(c"amd"),
            (b"vendor_name", Host) => Text(c"unknown"),
            (b"device_num", _) => Integer(interop.device.number() as isize),
            (b"device", Cuda) => Handle(handles.device, c"CUdevice"),
            (b"device", Amdgpu) => Agent(&interop.handles.device),
            (b"device_context", Cuda) => Handle(handles.context, c"CUcontext"),
            (b"targetsync", Cuda) if has_stream => Handle(handles.stream, c"CUstream"),
            (b"targetsync", Amdgpu) if has_stream && !handles.stream.is_null() => {
                Handle(handles.stream, c"hsa_queue_t *")
            }
            _ => return Err(NO_VALUE),
        },
    )
}

/// The value if `wanted` takes it, with the result code that says what happened.
fn get<T>(
    interop: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
    wanted: impl FnOnce(&Value) -> Option<T>,
) -> Option<T> {
    let result = value_of(interop, property).and_then(|value| {
        wanted(&value).ok_or(match value {
            Value::Integer(_) => IS_INTEGER,
            Value::Text(_) => IS_STRING,
            Value::Handle(..) | Value::Agent(_) => IS_POINTER,
        })
    });
    if let Some(code) = code {
        *code = *result.as_ref().err().unwrap_or(&SUCCESS);
    }
    result.ok()
}

#[export]
extern "C" fn omp_get_interop_int(
    interop: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
) -> isize {
    let integer = |value: &Value| match *value {
        Value::Integer(integer) => Some(integer),
        // It is an `int` by definition, though upstream's users ask for a pointer.
        Value::Handle(device, name) if name == c"CUdevice" => Some(device as isize),
        Value::Agent(_) => Some(interop?.handles.device as isize),
        _ => None,
    };
    get(interop, property, code, integer).unwrap_or(0)
}

#[export]
extern "C" fn omp_get_interop_ptr(
    interop: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
) -> *mut c_void {
    let handle = |value: &Value| match *value {
        Value::Handle(handle, _) => Some(handle),
        Value::Agent(agent) => Some(agent.cast_mut().cast()),
        _ => None,
    };
    get(interop, property, code, handle).unwrap_or(ptr::null_mut())
}

#[export]
extern "C" fn omp_get_interop_str(
    interop: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
) -> *const c_char {
    let text = |value: &Value| match *value {
        Value::Text(text) => Some(text.as_ptr()),
        _ => None,
    };
    get(interop, property, code, text).unwrap_or(ptr::null())
}

#[export]
extern "C" fn omp_get_interop_name(_interop: Option<&Interop>, property: c_int) -> *const c_char {
    name_of(property).map_or(ptr::null(), CStr::as_ptr)
}

#[export]
extern "C" fn omp_get_interop_type_desc(
    interop: Option<&Interop>,
    property: c_int,
) -> *const c_char {
    match value_of(interop, property) {
        Ok(Value::Integer(_)) => c"int".as_ptr(),
        Ok(Value::Text(_)) => c"const char *".as_ptr(),
        Ok(Value::Handle(_, name)) => name.as_ptr(),
        Ok(Value::Agent(_)) => c"hsa_agent_t *".as_ptr(),
        Err(_) => ptr::null(),
    }
}

#[export]
extern "C" fn omp_get_interop_rc_desc(_interop: Option<&Interop>, code: c_int) -> *const c_char {
    let description = match code {
        NO_VALUE => c"the property has no value for this object",
        SUCCESS => c"success",
        EMPTY => c"the object is omp_interop_none",
        OUT_OF_RANGE => c"there is no such property",
        IS_INTEGER => c"the property is an integer; use omp_get_interop_int",
        IS_POINTER => c"the property is a pointer; use omp_get_interop_ptr",
        IS_STRING => c"the property is a string; use omp_get_interop_str",
        OTHER => c"another error",
        _ => return ptr::null(),
    };
    description.as_ptr()
}
