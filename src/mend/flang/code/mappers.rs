//! The functions that flang makes of mappers, which loop over an array's elements.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::flang::{CHECK_ELEMENTS, RECURSIVE_MAPPER};
use crate::mend::llvm::{Linkage, Module, Opcode};

const CHECK: &str = r#"
declare void @_FortranAReportFatalUserError(ptr, ptr, i32)
define linkonce_odr hidden void @omptarget.stop_if_extended(i64 %address, i64 %actual, i64 %declared, ptr %message) {
  %has_data = icmp ne i64 %address, 0
  %is_larger = icmp ugt i64 %actual, %declared
  %is_extended = and i1 %has_data, %is_larger
  br i1 %is_extended, label %stop, label %done
stop:
  call void @_FortranAReportFatalUserError(ptr %message, ptr null, i32 0)
  unreachable
done:
  ret void
}"#;

/// Stops a program that maps a polymorphic array whose elements its mapper would misplace.
pub fn check_elements(module: &mut Module, _: &Compilation) -> Result<()> {
    let mut marks = module.functions();
    marks.retain(|mark| mark.name().starts_with(CHECK_ELEMENTS));
    for mark in &marks {
        let message = format!(
            "{}: a polymorphic array with allocatable components cannot be mapped while its elements are of an \
             extended type. Map it by a variable that is declared with that type",
            // flang's runtime takes the message for a format.
            mark.name()[CHECK_ELEMENTS.len()..].replace('%', "%%")
        );
        let message = module.add_constant("", module.text(&message), 0, Linkage::Private);
        for call in mark.calls() {
            let arguments = [call.arguments(), vec![message]].concat();
            (module.before(call)).call("omptarget.stop_if_extended", module.void(), &arguments);
            call.erase();
        }
        mark.erase();
    }
    match marks.is_empty() {
        true => Ok(()),
        false => module.link(CHECK),
    }
}

/// Each element would take more stack, for its copies of descriptors, and a long array all of it.
pub fn reuse_variables(module: &mut Module, _: &Compilation) -> Result<()> {
    for mapper in (module.defined_functions()).filter(|it| it.name().starts_with(".omp_mapper.")) {
        let later = mapper
            .instructions()
            .into_iter()
            .skip_while(|it| it.is(Opcode::Alloca));
        later
            .filter(|it| it.is(Opcode::Alloca) && it.operand(0).as_integer().is_some())
            .for_each(|variable| module.at_start_of(mapper).move_here(variable));
    }
    Ok(())
}

/// flang never finishes compiling a mapper that calls itself, as that of a list or a tree does.
pub fn close_circles(module: &mut Module, _: &Compilation) -> Result<()> {
    for stand_in in module.defined_functions() {
        let name = stand_in.name();
        if let Some(mapper) = name
            .strip_suffix(RECURSIVE_MAPPER)
            .and_then(|name| module.function(name))
        {
            stand_in.replace_with(mapper);
        }
    }
    Ok(())
}
