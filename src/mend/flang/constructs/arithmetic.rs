//! Complex numbers and powers on GPUs.
//!
//! flang calls libm for most functions of complex numbers, and GPUs have none. For NVIDIA it cannot
//! compile any call that passes or returns a complex value. For AMD it cannot raise a real number
//! to the power of an `integer(8)`.

use std::collections::BTreeMap;

use anyhow::Result;

use super::operations::{call, declare};
use crate::mend::Compilation;
use crate::mend::mlir::{Builder, Module, Operation, Value};

const FUNCTIONS: &str =
    "abs exp log sqrt pow powi sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh";
const KINDS: [(&str, &str); 2] = [
    ("complex<f32>", "tuple<f32, f32>"),
    ("complex<f64>", "tuple<f64, f64>"),
];
const COMPLEX: &str = KINDS[1].0;
const PAIR: &str = KINDS[1].1;

/// Those are in `device-rtl/fortran/inline/`. They work in double precision, on a number's parts.
pub fn call_own_functions(module: &mut Module, _: &Compilation) -> Result<()> {
    let mut signatures = BTreeMap::new();
    module.root.rewrite(&mut |operation, _| {
        let Some(name) = own_function(&operation) else {
            return vec![operation];
        };
        let mut code = Builder::at(&operation.location);
        let mut arguments = Vec::new();
        for operand in &operation.operands {
            match &operand.kind[..] {
                kind if kind.starts_with("complex") => {
                    let wide = code.convert(operand, COMPLEX);
                    arguments.extend(parts(&mut code, &wide));
                }
                kind => arguments
                    .push(code.convert(operand, if kind.starts_with('f') { "f64" } else { "i64" })),
            }
        }
        let result = &operation.results[0];
        let wide = if result.kind.starts_with("complex") {
            PAIR
        } else {
            "f64"
        };
        let kinds: Vec<_> = arguments
            .iter()
            .map(|argument| &argument.kind[..])
            .collect();
        signatures.insert(name.clone(), format!("({}) -> {wide}", kinds.join(", ")));
        let mut value = call(&mut code, &name, &Vec::from_iter(&arguments)).giving(wide);
        if wide == PAIR {
            value = repack(&mut code, &value, COMPLEX);
        }
        code.add("fir.convert", &[&value])
            .results
            .push(result.clone());
        code.operations
    });
    signatures
        .iter()
        .for_each(|(name, signature)| declare(module, name, signature));
    Ok(())
}

fn own_function(operation: &Operation) -> Option<String> {
    let mut kinds = operation
        .operands
        .iter()
        .chain(&operation.results)
        .map(|value| &value.kind[..]);
    let is_supported = |kind: &str| {
        kind.starts_with('i') || ["f32", "f64"].contains(&kind) || pair_for(kind).is_some()
    };
    let is_known = |name: &&str| FUNCTIONS.split(' ').any(|known| known == *name);
    let takes_complex = operation
        .operands
        .first()
        .is_some_and(|first| pair_for(&first.kind).is_some());
    let name = match (&operation.name[..], operation.get("callee")) {
        _ if operation.results.len() != 1 || !kinds.all(is_supported) => return None,
        ("math.fpowi", _) if operation.operands[1].kind == "i64" => {
            return Some("__omptarget_rs_fortran_power".into());
        }
        ("fir.call", Some("@__divsc3" | "@__divdc3")) => "div",
        ("fir.call", Some(callee)) if takes_complex => {
            let name = callee.strip_prefix("@c")?;
            Some(name.strip_suffix('f').unwrap_or(name)).filter(is_known)?
        }
        (name, _) => name.strip_prefix("complex.").filter(is_known)?,
    };
    Some(format!("__omptarget_rs_fortran_complex_{name}"))
}

/// Has every procedure take and return a complex value as a pair, which is laid out alike.
pub fn pass_complex_as_pairs(module: &mut Module, _: &Compilation) -> Result<()> {
    module.root.for_each(&mut |operation| {
        let blocks = operation.regions.iter_mut().flatten();
        let arguments = blocks
            .flat_map(|block| &mut block.arguments)
            .map(|(value, _)| value);
        let values = operation
            .operands
            .iter_mut()
            .chain(&mut operation.results)
            .chain(arguments);
        values.for_each(|value| value.kind = signature_with_pairs(&value.kind));
        if let Some(signature) = operation.get("function_type").map(signature_with_pairs) {
            operation.set("function_type", signature);
        }
    });
    module.root.rewrite(&mut |mut operation, _| {
        let [mut before, mut after] = [(); 2].map(|()| Builder::at(&operation.location));
        if operation.is("func.func") && !operation.regions[0].is_empty() {
            let entry = operation.body_mut();
            entry
                .arguments
                .iter_mut()
                .for_each(|(argument, _)| receive(&mut after, argument));
            entry.operations.splice(..0, after.operations.drain(..));
        } else if ["fir.call", "fir.dispatch", "func.return"].contains(&&operation.name[..]) {
            for operand in &mut operation.operands {
                if let Some(pair) = pair_for(&operand.kind) {
                    *operand = repack(&mut before, operand, pair);
                }
            }
            operation
                .results
                .iter_mut()
                .for_each(|result| receive(&mut after, result));
        }
        [before.operations, vec![operation], after.operations].concat()
    });
    Ok(())
}

fn pair_for(kind: &str) -> Option<&'static str> {
    Some(KINDS.iter().find(|(complex, _)| *complex == kind)?.1)
}

/// Other types stay as they are. In a signature, a complex type that is part of another follows a
/// `<`, an `x` or a `:`.
fn signature_with_pairs(kind: &str) -> String {
    let mut kind = kind.to_owned();
    if kind.starts_with('(') || kind.contains("!fir.boxproc<") {
        for ((complex, pair), start) in KINDS
            .into_iter()
            .flat_map(|kinds| [(kinds, '('), (kinds, ' ')])
        {
            kind = kind.replace(&format!("{start}{complex}"), &format!("{start}{pair}"));
        }
    }
    kind
}

/// If `value` is complex, makes it a pair, from which `code` defines the old name.
fn receive(code: &mut Builder, value: &mut Value) {
    if let Some(pair) = pair_for(&value.kind) {
        let complex = std::mem::replace(value, Value::new(pair));
        let rebuilt = repack(code, value, &complex.kind);
        code.add("fir.convert", &[&rebuilt]).results.push(complex);
    }
}

fn parts(code: &mut Builder, value: &Value) -> [Value; 2] {
    let real = if value.kind.contains("f32") {
        "f32"
    } else {
        "f64"
    };
    [0, 1].map(|index| {
        code.add("fir.extract_value", &[value])
            .with("coor", format!("[{index} : index]"))
            .giving(real)
    })
}

/// From a complex value to a pair, or back.
fn repack(code: &mut Builder, value: &Value, kind: &str) -> Value {
    let mut whole = code.add("fir.undefined", &[]).giving(kind);
    for (index, part) in parts(code, value).iter().enumerate() {
        let insertion = code.add("fir.insert_value", &[&whole, part]);
        whole = insertion
            .with("coor", format!("[{index} : index]"))
            .giving(kind);
    }
    whole
}
