//! The layers of the kernels, of the runtime and of the driver import only downwards, and no two files of a crate import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Item, ItemImpl, ItemMod, ItemUse, Type, UseTree, Visibility};

/// From the bottom up.
const RUNTIME: &[&str] = &[
    "base",
    "params",
    "tensor",
    "check",
    "measure",
    "input",
    "registry",
    "plan",
    "protocol",
    "contender",
    "worker",
];
const DRIVER: &[&str] = &[
    "base",
    "process",
    "program",
    "revision",
    "results",
    "analysis",
    "experiment",
    "report",
    "cli",
    "modes",
];
/// cuSPARSE's plans are rivals of the ops, and finish with them.
const KERNELS: &[&str] = &[
    "error",
    "element",
    "caches",
    "buffer",
    "tensor",
    "allocation",
    "arithmetic",
    "parallel",
    "simd",
    "memory",
    "strided",
    "sparse",
    "cuda",
    "ops",
    "cuda::cusparse",
    "backend",
];
const LAYERED: [(&str, &[&str]); 2] = [("bench-runtime", RUNTIME), ("bench-driver", DRIVER)];

/// A path from the crate's root, such as `["plan", "case"]`.
type ModulePath = Vec<String>;

/// What one file names, and what it declares.
#[derive(Default)]
struct SourceFile {
    /// The module that is being visited, which may be one inside the file.
    module: ModulePath,
    paths: BTreeSet<ModulePath>,
    child_modules: Vec<String>,
    /// The names that it only passes on, and where each comes from.
    exports: BTreeMap<String, ModulePath>,
    types: BTreeSet<String>,
    /// The types that it gives methods of their own.
    extended_types: BTreeSet<String>,
}

impl SourceFile {
    fn add_path(&mut self, segments: &[String]) {
        let mut path = self.module.clone();
        let Some(first) = segments.first() else { return };
        let is_child = self.child_modules.contains(first) && segments.len() > 1;
        if !is_child && !["crate", "super", "self"].contains(&first.as_str()) {
            return;
        }
        for segment in segments {
            match segment.as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                _ => path.push(segment.clone()),
            }
        }
        self.paths.insert(path);
    }

    fn add_use(&mut self, tree: &UseTree, start: &[String]) {
        let with = |name: &syn::Ident| [start, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_use(&path.tree, &with(&path.ident)),
            UseTree::Name(name) => self.add_path(&with(&name.ident)),
            UseTree::Rename(rename) => self.add_path(&with(&rename.ident)),
            UseTree::Glob(_) => self.add_path(start),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_use(item, start)),
        }
    }
}

impl Visit<'_> for SourceFile {
    fn visit_item_use(&mut self, item: &ItemUse) {
        let earlier = std::mem::take(&mut self.paths);
        self.add_use(&item.tree, &[]);
        let used = std::mem::replace(&mut self.paths, earlier);
        self.paths.extend(used.clone());
        if !matches!(item.vis, Visibility::Inherited) {
            self.exports.extend(used.into_iter().filter_map(|it| Some((it.last()?.clone(), it))));
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(&Vec::from_iter(path.segments.iter().map(|it| it.ident.to_string())));
        visit::visit_path(self, path);
    }

    /// `pub(super)` is a path too, but imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_item_mod(&mut self, item: &ItemMod) {
        self.module.push(item.ident.to_string());
        visit::visit_item_mod(self, item);
        self.module.pop();
    }

    fn visit_item_impl(&mut self, item: &ItemImpl) {
        if let (None, Type::Path(ty)) = (&item.trait_, &*item.self_ty) {
            self.extended_types.extend(ty.path.segments.last().map(|it| it.ident.to_string()));
        }
        visit::visit_item_impl(self, item);
    }
}

struct Crate(BTreeMap<ModulePath, SourceFile>);

impl Crate {
    fn read(package: &str) -> Self {
        let mut files = Self(BTreeMap::new());
        files.add_folder(&Path::new("..").join(package).join("src"), &[]);
        files
    }

    fn add_folder(&mut self, folder: &Path, module: &[String]) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let inner = [module, &[name.to_owned()]].concat();
            if path.is_dir() {
                self.add_folder(&path, &inner);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let module = if matches!(name, "mod" | "lib") { module } else { &inner };
                self.add_file(module, &std::fs::read_to_string(&path).unwrap());
            }
        }
    }

    fn add_file(&mut self, module: &[String], text: &str) {
        let syntax = syn::parse_file(text).unwrap();
        let mut file = SourceFile { module: module.to_vec(), ..SourceFile::default() };
        for item in &syntax.items {
            match item {
                Item::Mod(child) => file.child_modules.push(child.ident.to_string()),
                Item::Struct(item) => drop(file.types.insert(item.ident.to_string())),
                Item::Enum(item) => drop(file.types.insert(item.ident.to_string())),
                _ => {}
            }
        }
        file.visit_file(&syntax);
        self.0.insert(module.to_vec(), file);
    }

    /// The file that defines what a path names, whichever files pass it on.
    fn file_of(&self, path: &[String]) -> Option<&ModulePath> {
        let (module, file) =
            (0..=path.len()).rev().find_map(|len| self.0.get_key_value(&path[..len]))?;
        match path.get(module.len()).and_then(|name| file.exports.get(name)) {
            Some(source) if !path.starts_with(source) => self.file_of(source),
            _ => Some(module),
        }
    }

    /// The other files that a file names.
    fn imports(&self, module: &ModulePath) -> BTreeSet<&ModulePath> {
        let files = self.0[module].paths.iter().filter_map(|path| self.file_of(path));
        files.filter(|file| *file != module).collect()
    }

    /// Every import that goes up the layers. The root is above them all.
    fn upward_imports(&self, layers: &[&str]) -> Vec<String> {
        let height = |module: &ModulePath| {
            let path = module.join("::") + "::";
            let layer = layers.iter().rposition(|it| path.starts_with(&format!("{it}::")));
            layer.or(module.is_empty().then_some(layers.len())).expect(&path)
        };
        let mut found = Vec::new();
        for module in self.0.keys() {
            let above = self.imports(module).into_iter().filter(|it| height(it) > height(module));
            found.extend(above.map(|it| format!("{} -> {}", module.join("::"), it.join("::"))));
        }
        found
    }

    /// Each file with each that it imports.
    fn edges(&self) -> impl Iterator<Item = [&[String]; 2]> {
        self.0
            .keys()
            .flat_map(|from| self.imports(from).into_iter().map(move |to| [&from[..], &to[..]]))
    }

    /// A method in another layer than its type would be a dependency that no import shows.
    fn types_extended_from_other_layers(&self) -> Vec<&String> {
        let mut found = Vec::new();
        for (module, file) in &self.0 {
            let others = self.0.iter().filter(|(other, _)| other.first() != module.first());
            found.extend(others.flat_map(|(_, it)| file.extended_types.intersection(&it.types)));
        }
        found
    }
}

/// The modules that import themselves through others.
fn in_cycles<'a>(edges: impl Iterator<Item = [&'a [String]; 2]>) -> Vec<String> {
    let mut imports = BTreeMap::<_, Vec<_>>::new();
    edges
        .filter(|[from, to]| from != to)
        .for_each(|[from, to]| imports.entry(from).or_default().push(to));
    let is_in_cycle = |start: &&&[String]| {
        let mut reached = BTreeSet::new();
        let mut waiting = imports[*start].clone();
        while let Some(module) = waiting.pop() {
            if reached.insert(module) {
                waiting.extend(imports.get(module).into_iter().flatten());
            }
        }
        reached.contains(*start)
    };
    imports.keys().filter(is_in_cycle).map(|module| module.join("::")).collect()
}

#[test]
fn each_root_lists_its_layers_in_order() {
    for (package, layers) in LAYERED {
        assert_eq!(Crate::read(package).0[&Vec::new()].child_modules[..layers.len()], *layers);
    }
}

#[test]
fn layers_depend_only_on_those_below() {
    for (package, layers) in LAYERED {
        let files = Crate::read(package);
        assert_eq!(files.upward_imports(layers), [""; 0]);
        assert_eq!(files.types_extended_from_other_layers(), [""; 0]);
    }
}

#[test]
fn no_files_import_each_other() {
    for package in ["bench-runtime", "bench-driver", "bench-macros"] {
        assert_eq!(in_cycles(Crate::read(package).edges()), [""; 0], "in {package}");
    }
}

#[test]
fn the_kernels_have_layers_and_no_cycles() {
    let mut files = Crate::read("kernels");
    files.0.retain(|module, _| !module.last().is_some_and(|name| name.starts_with("test")));
    assert_eq!(files.upward_imports(KERNELS), [""; 0]);
    // A folder's root holds the contract that its files share, and a `Gpu` owns the parts that use it.
    let counted =
        files.edges().filter(|[from, to]| !from.starts_with(to) && *to != ["cuda", "gpu"]);
    assert_eq!(in_cycles(counted), [""; 0]);
    let among_ops =
        files.edges().filter(|edge| edge.iter().all(|it| it.len() > 1 && it[0] == "ops"));
    assert_eq!(in_cycles(among_ops.map(|edge| edge.map(|it| &it[..2]))), [""; 0]);
}

#[test]
fn each_kind_of_breach_is_seen() {
    let mut files = Crate(BTreeMap::new());
    for (module, text) in [
        ("base", "mod low; pub use low::Low;"),
        ("base::low", "pub(super) struct Low; fn up() { crate::plan::case::work() }"),
        ("plan", "mod group; pub(crate) use self::group::Group;"),
        ("plan::case", "use super::{Group}; impl Low {}"),
        ("plan::group", "mod inner { use super::super::case::*; }"),
    ] {
        files.add_file(&Vec::from_iter(module.split("::").map(str::to_owned)), text);
    }
    assert_eq!(files.upward_imports(RUNTIME), ["base::low -> plan::case"]);
    assert_eq!(in_cycles(files.edges()), ["plan::case", "plan::group"]);
    assert_eq!(files.types_extended_from_other_layers(), ["Low"]);
}
