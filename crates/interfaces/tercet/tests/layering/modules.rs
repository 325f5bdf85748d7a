//! No two modules of a crate use each other in a circle.
//!
//! A module counts together with the modules inside it, which may use it and which it may use.
//! A name that is imported or re-exported is followed to the module that defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree, Visibility};

/// A module, or a path as it is written.
type Names = Vec<String>;

/// A backend is the sum of the contracts, a contract takes the call, and the call holds the backend,
/// which is how a kernel allocates and runs other kernels. These are one recursive definition.
const DISPATCH: [&str; 5] = ["backend", "call", "context", "contracts", "staging"];

#[derive(Default)]
struct Module {
    imports: BTreeMap<String, Names>,
    paths: Vec<Names>,
}

impl Module {
    fn import(&mut self, mut path: Names, tree: &UseTree, is_used: bool) {
        let (last, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(path, &step.tree, is_used);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|item| self.import(path.clone(), item, is_used));
            }
            UseTree::Glob(_) => return self.paths.push(path),
            UseTree::Name(leaf) => (&leaf.ident, &leaf.ident),
            UseTree::Rename(leaf) => (&leaf.ident, &leaf.rename),
        };
        path.extend((last != "self").then(|| last.to_string()));
        let name = if name == "self" { path[path.len() - 1].clone() } else { name.to_string() };
        self.paths.extend(is_used.then(|| path.clone()));
        self.imports.insert(name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.import(Vec::new(), &item.tree, matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|step| step.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// Unit tests may use anything.
    fn visit_item_mod(&mut self, _: &ItemMod) {}
}

fn read(folder: &Path, prefix: &[String], modules: &mut BTreeMap<Names, Module>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let is_root = stem == "mod" || stem == "lib";
        let name: Names = prefix.iter().cloned().chain((!is_root).then_some(stem)).collect();
        if path.is_dir() {
            read(&path, &name, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let file = syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap();
            modules.entry(name).or_default().visit_file(&file);
        }
    }
}

/// The module that defines what `path` names in `module`. For another crate's item it is `module` itself.
fn home(modules: &BTreeMap<Names, Module>, module: &[String], path: &[String]) -> Names {
    let Some((first, rest)) = path.split_first() else { return module.to_vec() };
    let child = [module, std::slice::from_ref(first)].concat();
    match (first.as_str(), modules[module].imports.get(first)) {
        ("crate", _) => home(modules, &[], rest),
        ("self", _) => home(modules, module, rest),
        ("super", _) => home(modules, &module[..module.len() - 1], rest),
        _ if modules.contains_key(&child) => home(modules, &child, rest),
        (_, Some(source)) if source[0] != *first => home(modules, module, &[source, rest].concat()),
        _ => module.to_vec(),
    }
}

/// Each group of sibling modules in which every one reaches all the others.
fn circles(modules: &BTreeMap<Names, Module>) -> BTreeSet<Vec<String>> {
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for (name, module) in modules {
        for target in module.paths.iter().map(|path| home(modules, name, path)) {
            if let Some(fork) = name.iter().zip(&target).position(|(own, other)| own != other) {
                uses.entry(name[..=fork].join("::"))
                    .or_default()
                    .insert(target[..=fork].join("::"));
            }
        }
    }
    let reached = |start: &String| {
        let mut found = BTreeSet::new();
        let mut pending = vec![start.clone()];
        while let Some(next) = pending.pop() {
            pending.extend(
                uses.get(&next).into_iter().flatten().filter(|&to| found.insert(to)).cloned(),
            );
        }
        found
    };
    let group = |start: &String| {
        reached(start).into_iter().filter(|other| reached(other).contains(start)).cloned().collect()
    };
    uses.keys().map(group).filter(|group: &Vec<_>| !group.is_empty()).collect()
}

#[test]
fn no_modules_use_each_other_in_a_circle() {
    for package in crate::packages() {
        let mut modules = BTreeMap::new();
        read(&package.folder.join("src"), &[], &mut modules);
        let mut found = circles(&modules);
        found.retain(|group| !(package.name == "tercet-core" && *group == DISPATCH));
        assert!(found.is_empty(), "{}: {found:?}", package.name);
    }
}

#[test]
fn a_circle_is_found_through_a_reexport_and_an_inner_module() {
    let module = |(name, text): (&str, &str)| {
        let mut module = Module::default();
        module.visit_file(&syn::parse_file(text).unwrap());
        (name.split_whitespace().map(str::to_owned).collect(), module)
    };
    let files = [
        ("", "pub use a::A;"),
        ("a", "pub struct A;"),
        ("a inner", "fn f() { super::super::b::g() }"),
        ("b", "use crate::{A, c};"),
        ("c", ""),
    ];
    let expected = ["a", "b"].map(str::to_owned).to_vec();
    assert_eq!(circles(&files.map(module).into()), [expected].into());
}
