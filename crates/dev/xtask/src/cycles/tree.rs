//! A simplified name resolution for Rust, for the lint against cycles between modules.
//!
//! It parses a crate's tree of modules with `syn`, and collects the paths that each one mentions by
//! scanning its tokens. A path is resolved a name at a time, through child modules, definitions,
//! imports and glob imports, to the module that defines what it names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, ItemMod, UseTree};

/// A path as it is written, or a module's path from the crate's root.
pub type Names = Vec<String>;

/// Gives the text of a file, if it exists.
pub type Files<'a> = &'a dyn Fn(&Path) -> Option<String>;

/// The longest chain of imports that is followed. Globs may import each other without end.
const MOST_IMPORTS: u32 = 8;

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    /// Every path in it, those in the bodies of macros included.
    pub paths: BTreeSet<Names>,
    definitions: BTreeSet<String>,
    imports: BTreeMap<String, Names>,
    globs: Vec<Names>,
}

/// All modules of a crate but those for its unit tests.
#[derive(Default)]
pub struct Tree {
    pub modules: BTreeMap<Names, Module>,
}

/// What a path leads to.
enum Found {
    Module(Names),
    ItemOf(Names),
}

impl Tree {
    pub fn read(root: &Path, files: Files) -> Result<Self> {
        let mut tree = Self::default();
        tree.add_file(Names::new(), root, &root.with_file_name(""), files)?;
        Ok(tree)
    }

    /// The module of this crate that is, or defines, what `path` names in the module `from`.
    pub fn home(&self, from: &Names, path: &[String]) -> Option<Names> {
        match self.resolve(from, path, MOST_IMPORTS)? {
            // A lone name may be a variable's.
            Found::Module(_) if path.len() == 1 => None,
            Found::Module(home) | Found::ItemOf(home) => Some(home),
        }
    }

    fn add_file(&mut self, name: Names, file: &Path, directory: &Path, files: Files) -> Result<()> {
        let text = files(file).with_context(|| format!("cannot read `{}`", file.display()))?;
        let parsed = syn::parse_file(&text);
        let items = parsed.with_context(|| format!("cannot parse `{}`", file.display()))?.items;
        self.add(name, &items, file, directory, files)
    }

    /// The files of the module's children are in `directory`.
    fn add(
        &mut self,
        name: Names,
        items: &[Item],
        file: &Path,
        directory: &Path,
        files: Files,
    ) -> Result<()> {
        let mut module = Module { file: file.into(), ..Module::default() };
        for item in items {
            let Item::Mod(child) = item else {
                module.definitions.extend(defined_name(item));
                module.scan(item.to_token_stream());
                continue;
            };
            if is_for_tests(child) {
                continue;
            }
            let own = directory.join(child.ident.to_string());
            let name = [&name[..], &[child.ident.to_string()]].concat();
            match (&child.content, attribute(child, "path")) {
                (Some((_, items)), _) => self.add(name, items, file, &own, files)?,
                (None, Some(path)) => {
                    let path = file.with_file_name(path.trim_matches(['=', '"']));
                    self.add_file(name, &path, &path.with_file_name(""), files)?;
                }
                (None, None) => {
                    let nested = Some(own.join("mod.rs")).filter(|path| files(path).is_some());
                    self.add_file(name, &nested.unwrap_or(own.with_extension("rs")), &own, files)?;
                }
            }
        }
        self.modules.insert(name, module);
        Ok(())
    }

    fn resolve(&self, from: &Names, path: &[String], imports_left: u32) -> Option<Found> {
        let mut at = from.clone();
        for (position, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ => match self.look_up(&at, name, imports_left) {
                    Some(Found::Module(inner)) => at = inner,
                    Some(item) => return Some(item),
                    // An unknown first name is from outside the crate. A later one is in a module
                    // that was found, so a macro must have defined it there.
                    None => return (position > 0).then_some(Found::ItemOf(at)),
                },
            }
        }
        Some(Found::Module(at))
    }

    fn look_up(&self, within: &Names, name: &String, imports_left: u32) -> Option<Found> {
        let (module, child) =
            (&self.modules[within], [&within[..], std::slice::from_ref(name)].concat());
        if self.modules.contains_key(&child) {
            return Some(Found::Module(child));
        }
        if module.definitions.contains(name) {
            return Some(Found::ItemOf(within.clone()));
        }
        let left = imports_left.checked_sub(1)?;
        if let Some(path) = module.imports.get(name) {
            return self.resolve(within, path, left);
        }
        module.globs.iter().find_map(|path| match self.resolve(within, path, left / 2)? {
            Found::Module(source) => self.look_up(&source, name, left / 2),
            Found::ItemOf(_) => None,
        })
    }
}

impl Module {
    /// Notes the paths and imports in `tokens`. An import in a function counts for the module.
    fn scan(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is = |at: usize, sign| matches!(tokens.get(at), Some(TokenTree::Punct(it)) if it.as_char() == sign);
        let (mut path, mut at) = (Names::new(), 0);
        while let Some(token) = tokens.get(at) {
            at += 1;
            match token {
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Ident(word) if word == "use" => {
                    let end = (at..tokens.len()).find(|&end| is(end, ';')).unwrap_or(at);
                    if let Ok(tree) = syn::parse2(tokens[at..end].iter().cloned().collect()) {
                        self.import(&[], &tree);
                        at = end;
                    }
                }
                TokenTree::Ident(word) => {
                    path.push(word.to_string());
                    if is(at, ':')
                        && is(at + 1, ':')
                        && matches!(tokens.get(at + 2), Some(TokenTree::Ident(_)))
                    {
                        at += 2;
                    } else {
                        self.paths.insert(std::mem::take(&mut path));
                    }
                }
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
    }

    fn import(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(step) => return self.import(&with(&step.ident), &step.tree),
            UseTree::Group(all) => return all.items.iter().for_each(|it| self.import(prefix, it)),
            UseTree::Glob(_) => (None, prefix.to_vec()),
            UseTree::Name(it) if it.ident == "self" => (prefix.last().cloned(), prefix.to_vec()),
            UseTree::Name(it) => (Some(it.ident.to_string()), with(&it.ident)),
            UseTree::Rename(it) => (Some(it.rename.to_string()), with(&it.ident)),
        };
        match name {
            Some(name) => _ = self.imports.insert(name, path.clone()),
            None => self.globs.push(path.clone()),
        }
        self.paths.insert(path);
    }
}

fn defined_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(it) => &it.ident,
        Item::Enum(it) => &it.ident,
        Item::Fn(it) => &it.sig.ident,
        Item::Static(it) => &it.ident,
        Item::Struct(it) => &it.ident,
        Item::Trait(it) => &it.ident,
        Item::Type(it) => &it.ident,
        Item::Union(it) => &it.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn is_for_tests(module: &ItemMod) -> bool {
    attribute(module, "cfg").is_some_and(|it| it == "(test)" || it.starts_with("(all(test,"))
}

/// What follows `name` in an attribute, with no spaces.
fn attribute(module: &ItemMod, name: &str) -> Option<String> {
    let found = module.attrs.iter().find(|attribute| attribute.path().is_ident(name))?;
    Some(found.meta.to_token_stream().to_string().strip_prefix(name)?.replace(' ', ""))
}
