//! A lint that finds cycles between sibling modules. It builds the graph of their dependencies, and
//! reports each edge from whose head a depth-first search gets back to its tail.
//!
//! A module, with all its descendants, depends on a sibling if it names something that is defined
//! there or in the sibling's descendants, even through a re-export. What an ancestor itself defines
//! is free to name, so types that must refer to each other can be defined in a common parent.

mod tree;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use self::tree::{Names, Tree};
use crate::workspace::Workspace;

/// For each module and each sibling that it depends on, one place where it does.
type Edges = BTreeMap<(Names, Names), String>;

/// Fails if any crate has a cycle.
pub fn check(workspace: &Workspace) -> Result<()> {
    eprintln!("$ cycles between modules");
    let mut found = Vec::new();
    for root in workspace.sources(&["rs"])? {
        if root.ends_with("lib.rs") || root.ends_with("main.rs") {
            let tree = Tree::read(&root, &|file| workspace.shell.read_file(file).ok())?;
            found.extend(edges_in_cycles(&tree));
        }
    }
    ensure!(found.is_empty(), "modules depend on each other:\n{}", found.join("\n"));
    Ok(())
}

/// A line for each dependency that is part of a cycle.
fn edges_in_cycles(tree: &Tree) -> Vec<String> {
    let edges = edges(tree);
    let in_cycles = edges.iter().filter(|((from, to), _)| reaches(&edges, to, from));
    in_cycles
        .map(|((from, to), place)| {
            format!("`{}` needs `{}`: {place}", from.join("::"), to.join("::"))
        })
        .collect()
}

fn edges(tree: &Tree) -> Edges {
    let mut edges = Edges::new();
    for (name, module) in &tree.modules {
        for path in &module.paths {
            let Some(home) = tree.home(name, path) else { continue };
            // The two paths part at the first names that differ, and those are the siblings.
            if let Some(depth) = name.iter().zip(&home).position(|(ours, theirs)| ours != theirs) {
                let place = format!("{} names `{}`", module.file.display(), path.join("::"));
                edges.insert((name[..=depth].to_vec(), home[..=depth].to_vec()), place);
            }
        }
    }
    edges
}

fn reaches(edges: &Edges, start: &Names, goal: &Names) -> bool {
    let (mut seen, mut work) = (BTreeSet::new(), vec![start]);
    while let Some(module) = work.pop() {
        if seen.insert(module) {
            work.extend(edges.keys().filter(|(from, _)| from == module).map(|(_, to)| to));
        }
    }
    seen.contains(goal)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// The first file is the crate's root.
    fn cycles(files: &[(&str, &str)]) -> Vec<String> {
        let read = |path: &Path| Some(files.iter().find(|file| path == file.0)?.1.to_owned());
        edges_in_cycles(&Tree::read(files[0].0.as_ref(), &read).unwrap())
    }

    #[test]
    fn a_cycle_is_named_with_its_causes() {
        let files = [
            ("src/lib.rs", "mod a; mod b; mod c; mod user;"),
            ("src/a.rs", "use crate::b::B;"),
            ("src/b/mod.rs", "mod inner; pub struct B;"),
            ("src/b/inner.rs", "fn f() { crate::c::g() }"),
            ("src/c.rs", "pub fn g() { println!(\"{}\", super::a::NAME) }"),
            ("src/user.rs", "use crate::a;"),
        ];
        let expected = [
            "`a` needs `b`: src/a.rs names `crate::b::B`",
            "`b` needs `c`: src/b/inner.rs names `crate::c::g`",
            "`c` needs `a`: src/c.rs names `super::a::NAME`",
        ];
        assert_eq!(cycles(&files), expected);
    }

    #[test]
    fn imports_hide_no_cycle() {
        for (in_root, in_b) in [
            ("pub use a::A;", "use crate::A;"),
            ("pub use a::A as Other;", "fn f(_: crate::Other) {}"),
            ("pub use a::*;", "use crate::A;"),
            ("use a::A;", "use super::*; fn f(_: A) {}"),
            ("", "fn f() { use crate::{a::{self}}; }"),
            ("", "macro_rules! m { () => { $crate::a::A } }"),
        ] {
            let source =
                format!("mod a {{ pub struct A(crate::b::B); }} mod b {{ {in_b} }} {in_root}");
            assert_eq!(cycles(&[("lib.rs", &source)]).len(), 2, "{source}");
        }
    }

    #[test]
    fn parents_comments_variables_and_unit_tests_make_none() {
        let source = "
            struct Both(a::A, b::B);
            mod a { pub struct A(Box<super::Both>, crate::b::B); }
            mod b {
                use super::*;
                /// Unlike [`crate::a::A`].
                pub struct B(Box<Both>);
                fn f(a: u8) -> &str { \"crate::a\" }
                #[cfg(test)]
                mod tests { use crate::a::A; }
            }";
        assert_eq!(cycles(&[("lib.rs", source)]), [""; 0]);
    }
}
