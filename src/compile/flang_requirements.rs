//! flang 22 forgets `requires unified_shared_memory` in a file that holds nothing but modules, and
//! gives their variables copies that nothing fills. The modules' own files do have it.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::jobs::{Job, value_of};
use crate::mend::mlir::Module;

const REQUIRES: &str = "omp.requires";
const CLAUSE: &str = "unified_shared_memory";

/// `job` has written `code`, and the files of the modules in it.
pub fn restore(job: &Job, code: &mut Module) {
    let definitions = code
        .root
        .children()
        .filter(|it| it.children().next().is_some());
    let symbols = definitions.filter_map(|it| it.get("sym_name")?.strip_prefix("\"_QM"));
    let modules: HashSet<_> = symbols
        .filter_map(|it| it.split(char::is_uppercase).next())
        .collect();
    let directory = value_of(job, "-module-dir").map_or(Path::new("."), Path::new);
    let mut texts = modules
        .into_iter()
        .flat_map(|name| fs::read(directory.join(name).with_extension("mod")));
    let is_required = |line: &str| line.starts_with("!$omp requires") && line.contains(CLAUSE);
    if code
        .root
        .get(REQUIRES)
        .is_none_or(|known| known.ends_with(" none>"))
        && texts.any(|text| String::from_utf8_lossy(&text).lines().any(is_required))
    {
        code.root.remove(REQUIRES);
        code.root
            .marked(REQUIRES, &format!("#omp<clause_requires {CLAUSE}>"));
    }
}
