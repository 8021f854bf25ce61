//! Gives GPU code the constants that it refers to.
//!
//! clang defines a constant on a device only if it is declared for it. A region that binds a
//! reference to `std::piecewise_construct` or `std::numbers::pi` then links only if optimising
//! removes that. The host's module has the definition.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::llvm::{Linkage, Module, Value};

/// Takes those from the host that headers define and that hold no address.
pub fn copy_from_host(module: &mut Module, compilation: &Compilation) -> Result<()> {
    let mut missing = module.variables();
    // Reserved names are the runtime's and the vendors'.
    missing.retain(|variable| variable.is_declaration() && !variable.name().starts_with("__"));
    let Some(host) = compilation.host_module.filter(|_| !missing.is_empty()) else {
        return Ok(());
    };
    let host = module.read_beside(host)?;
    for declared in missing {
        let name = declared.name();
        let defined = host
            .variable(&name)
            .filter(|&on_host| is_from_header(on_host));
        let value = defined.and_then(Value::constant_value);
        if let Some(value) = value.filter(|&value| !holds_address(value)) {
            let space = declared.kind().address_space().unwrap_or_default();
            let copy = module.add_constant("", value, space, Linkage::Internal);
            copy.set_alignment(declared.alignment());
            declared.replace_with(copy);
            copy.rename(&name);
        }
    }
    Ok(())
}

fn is_from_header(variable: Value) -> bool {
    variable.has_linkage(Linkage::LinkOnceOdr) || variable.has_linkage(Linkage::Internal)
}

fn holds_address(constant: Value) -> bool {
    constant.is_global() || constant.operands().into_iter().any(holds_address)
}
