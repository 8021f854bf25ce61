//! What a region needs of Fortran's runtime, and the device runtime lacks.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result, bail};
use object::read::archive::ArchiveFile;
use omptarget_image::link_symbols;

use super::kernels::{Kernel, calls_in_one_thread, parallel};
use crate::mend::Compilation;
use crate::mend::llvm::Module;

const RUNTIME: &str = "_FortranA";

/// A part of a function's name, the feature that it serves, and what to write instead. The first
/// that fits is taken.
const FEATURES: &[(&str, &str, &str)] = &[
    (
        "ioBeginInternal",
        "input or output on an internal file",
        ON_HOST,
    ),
    (
        "ioBeginExternalFormattedOutput",
        "formatted output",
        "Use list-directed output, as in `print *, x`",
    ),
    ("ioBeginUnformattedOutput", "unformatted output", ON_HOST),
    (
        "ioOutputNamelist",
        "namelist output",
        "Print the variables one by one",
    ),
    (
        "ioOutputDerivedType",
        "output of a derived type",
        "Print its components",
    ),
    ("Input", "`read`", ON_HOST),
    ("ioBeginOpen", "`open`", ON_HOST),
    ("ioBeginClose", "`close`", ON_HOST),
    ("ioBeginInquire", "`inquire`", ON_HOST),
    (
        "ioSet",
        "a specifier of an input or output statement",
        "Use `print *`",
    ),
    ("ioGetIoMsg", "`iomsg`", "Use `print *`"),
    ("ioBegin", "this input or output statement", ON_HOST),
    (
        "Random",
        "`random_number` and its kin",
        "Fill an array on the host and map it",
    ),
    ("CpuTime", "`cpu_time`", "Use `omp_get_wtime`"),
    ("SystemClock", "`system_clock`", "Use `omp_get_wtime`"),
    ("DateAndTime", "`date_and_time`", ON_HOST),
    (
        "Polymorphic",
        "assignment to a polymorphic variable",
        "Use a variable of the type itself",
    ),
    (
        "ValueStack",
        "a `forall` or `where` whose two sides overlap in this way",
        "Write it as loops",
    ),
    (
        "DescriptorStack",
        "a `forall` or `where` whose two sides overlap in this way",
        "Write it as loops",
    ),
    (
        "Exception",
        "the exception flags of `ieee_exceptions`",
        "Test the value, as with `ieee_is_nan`",
    ),
    ("Pause", "`pause`", ON_HOST),
];
const ON_HOST: &str = "Do that on the host, outside the region";

pub fn refuse(module: &mut Module, compilation: &Compilation) -> Result<()> {
    let mut missing = module.functions();
    missing.retain(|function| function.name().starts_with(RUNTIME) && !function.calls().is_empty());
    let Some(archive) = compilation.device_runtime.filter(|_| !missing.is_empty()) else {
        return Ok(());
    };
    let defined = defined_in(&fs::read(archive)?)
        .with_context(|| format!("cannot read {}", archive.display()))?;
    missing.retain(|function| !defined.contains(function.name().as_bytes()));

    let mut calls = calls_in_one_thread(module);
    for opening in module.calls_of(parallel::NAME) {
        calls.add(opening.function(), opening.operand(parallel::BODY));
    }
    let kernels = Kernel::all(module).into_iter();
    let in_kernels: HashSet<_> = kernels
        .flat_map(|kernel| calls.reached_from(kernel.function))
        .collect();
    for function in module.defined_functions() {
        for call in function.instructions() {
            let Some(callee) = call.callee().filter(|callee| missing.contains(callee)) else {
                continue;
            };
            let place = call
                .place()
                .map_or(function.name(), |place| place.to_string());
            let reason = format!("{place}: {}", explain(&callee.name()[RUNTIME.len()..]));
            if in_kernels.contains(&function) {
                bail!(reason);
            }
            // No region may ever call this procedure. If one does, the link fails with the reason.
            let refused = module.add_function("unsupported", callee.content_type());
            refused.rename(&refused.name().replace('.', "_"));
            module.set_text_attribute(refused, "dontcall-error", &format!("\nomptarget: {reason}"));
            call.set_callee(refused);
        }
    }
    Ok(())
}

fn defined_in(archive: &[u8]) -> Result<HashSet<Vec<u8>>> {
    let mut names = HashSet::new();
    for member in ArchiveFile::parse(archive)?.members() {
        let symbols = link_symbols(member?.data(archive)?)?.into_iter();
        names.extend(
            symbols
                .filter(|symbol| symbol.is_defined)
                .map(|symbol| symbol.name.to_vec()),
        );
    }
    Ok(names)
}

/// `entry` is like `ioBeginOpenUnit` or `MaxvalReal16`.
fn explain(entry: &str) -> String {
    if let Some((_, feature, advice)) = FEATURES.iter().find(|(part, ..)| entry.contains(part)) {
        return format!("{feature} is not supported on GPUs. {advice}");
    }
    // The other functions are named after an intrinsic procedure, and then the types that they take.
    let entry = entry.strip_prefix("Cpp").unwrap_or(entry);
    let types = [
        "Integer",
        "Unsigned",
        "Real",
        "Complex",
        "Character",
        "Logical",
        "Dim",
    ];
    let starts_of_types = types
        .iter()
        .filter_map(|kind| entry.find(kind))
        .filter(|&start| start > 0);
    let end = starts_of_types
        .chain(entry.find(|c: char| c.is_ascii_digit()))
        .min();
    let mut name = String::new();
    for letter in entry[..end.unwrap_or(entry.len())].chars() {
        name.extend((letter.is_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    let of_type = if end.is_some() {
        " of this type or kind"
    } else {
        ""
    };
    format!("`{name}`{of_type} is not supported on GPUs. Compute it with a loop, or on the host")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_intrinsic_gets_its_fortran_name() {
        assert!(
            explain("CppDotProductComplex16")
                .starts_with("`dot_product` of this type or kind is not")
        );
        assert!(explain("ExecuteCommandLine").starts_with("`execute_command_line` is not"));
    }
}
