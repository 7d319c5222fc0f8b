//! Turns a recipe's file into a recipe, or into an error that points at the line.

use std::ops::Range;
use std::path::{Component, Path};

use glob::Pattern;
use itertools::Itertools;
use toml::Spanned;

use super::build::{DEVICE_LIBS, Group, Source, Sources, placeholders};
use super::drivers::Driver;
use super::fetch::{Origin, Package, Pin, Registry};
use super::schema::{CompileTable, RecipeFile, SourceTable, TemplateTable, Word};
use super::target::Target;
use super::template::{self, Template};
use super::{Content, Recipe, unknown};
use crate::toml_file::TomlFile;
use crate::{Error, Result};

/// A longer chain of `extends` is taken for a circle.
const MOST_EXTENSIONS: usize = 8;

/// `folder` holds the file, unless it is a shipped one.
pub fn recipe(name: &str, file: &TomlFile, folder: Option<&Path>, depth: usize) -> Result<Recipe> {
    let raw: RecipeFile = file.parse()?;
    let check = Checker { file, folder };
    let targets = raw.targets.iter().unique().map(|name| check.at(name, |n| Target::named(n)));
    let mut targets: Vec<_> = targets.try_collect()?;

    let mut content = match (&raw.extends, raw.source.is_empty(), &raw.template, &raw.lit) {
        (Some(base), true, None, None) => {
            if depth == MOST_EXTENSIONS {
                return Err(check.error(base.span(), "recipes extend each other in a circle"));
            }
            let base = check.at(base, |base| Recipe::load(base, folder, depth + 1))?;
            for target in &raw.targets {
                check.at(target, |target| base.check_target(target))?;
            }
            if targets.is_empty() {
                targets = base.targets;
            }
            base.content
        }
        (None, false, None, None) => Content::Sources(check.sources(&raw.source)?),
        (None, true, Some(table), None) => Content::Template(check.template(table.get_ref())?),
        (None, true, None, Some(folders)) if !folders.get_ref().is_empty() => {
            Content::Lit(folders.get_ref().clone())
        }
        _ => {
            let message = "a recipe needs just one of [[source]], [template], `lit` and `extends`";
            return Err(check.error(0..0, message));
        }
    };

    let freestanding = raw.freestanding.as_ref();
    if let Content::Sources(sources) = &mut content {
        let names = sources.list.iter().map(|source| source.name.as_str()).collect_vec();
        let flags = check.flags(&raw.flags, &names)?;
        sources.flags.extend(flags);
        sources.freestanding = freestanding.map_or(sources.freestanding, |flag| *flag.get_ref());
    } else if let Some(span) = raw.flags.first().map(Word::span).or(freestanding.map(Spanned::span))
    {
        return Err(check.error(span, "this is for clang, which only a [[source]] goes through"));
    }
    if targets.is_empty() && !matches!(content, Content::Lit(_)) {
        let error = check.error(0..0, "the recipe names no targets");
        return Err(error.help("add a line such as `targets = [\"cortex-m55\"]` above the tables"));
    }
    let recipe = Recipe { name: name.to_owned(), description: raw.description, targets, content };
    for target in &raw.targets {
        check.at(target, |target| recipe.check_target(target))?;
    }
    Ok(recipe)
}

struct Checker<'a> {
    file: &'a TomlFile,
    folder: Option<&'a Path>,
}

impl Checker<'_> {
    fn sources(&self, tables: &[Spanned<SourceTable>]) -> Result<Sources> {
        let names = tables.iter().map(|table| &table.get_ref().name);
        if let Some(name) = names.clone().duplicates().next() {
            return Err(self.error(name.span(), "two sources have this name"));
        }
        if tables.iter().all(|table| table.get_ref().compile.is_empty()) {
            let error = self.error(tables[0].span(), "the recipe compiles nothing");
            return Err(error.help("add a [[source.compile]] table with `files`"));
        }
        let names = names.map(|name| name.get_ref().as_str()).collect_vec();
        let list = tables.iter().map(|table| self.source(table.get_ref(), &names)).try_collect()?;
        Ok(Sources { list, flags: vec![], freestanding: false })
    }

    fn source(&self, table: &SourceTable, names: &[&str]) -> Result<Source> {
        let by_target = (table.target_flags.iter().sorted_by_key(|(key, _)| key.span().start))
            .map(|(targets, flags)| Ok((self.targets(targets)?, self.flags(flags, names)?)));
        Ok(Source {
            name: table.name.get_ref().clone(),
            origin: self.origin(table)?,
            flags: self.flags(&table.flags, names)?,
            target_flags: by_target.collect::<Result<_>>()?,
            groups: table.compile.iter().map(|group| self.group(group, names)).try_collect()?,
            drivers: table.workloads.iter().map(|path| self.driver(path)).try_collect()?,
        })
    }

    fn driver(&self, word: &Word) -> Result<Driver> {
        let path = Path::new(word.get_ref());
        let parent = path.parent().unwrap_or(path);
        let folder = match self.folder {
            Some(base) if !base.join(path).is_file() => {
                let error = self.error(word.span(), "there is no such file");
                return Err(error.help("name each driver by its path from the recipe's folder"));
            }
            Some(base) => Origin::Folder(Path::new(".").join(base).join(parent)),
            None => Origin::Shipped(parent.to_string_lossy().into_owned()),
        };
        Ok(Driver { folder, file: path.file_name().unwrap_or_default().into() })
    }

    fn origin(&self, table: &SourceTable) -> Result<Origin> {
        let places = [
            &table.folder,
            &table.crate_name,
            &table.pypi,
            &table.debian_source,
            &table.debian_package,
        ];
        let Ok(place) = places.into_iter().flatten().exactly_one() else {
            let keys = "`folder`, `crate`, `pypi`, `debian-source` and `debian-package`";
            return Err(self.error(table.name.span(), format!("a source needs just one of {keys}")));
        };
        let is_pinned = table.crate_name.is_some() || table.pypi.is_some();
        if let Some(pin) = table.version.as_ref().or(table.sha256.as_ref()).filter(|_| !is_pinned) {
            let error = self.error(pin.span(), "only a `crate` or `pypi` source can be pinned");
            return Err(error.help("remove `version` and `sha256`"));
        }
        if table.folder.is_some() {
            if let Some(root) = &table.root {
                return Err(self.error(root.span(), "put this in `folder`, which has no `root`"));
            }
            return Ok(match self.folder {
                Some(base) => Origin::Folder(base.join(place.get_ref())),
                None => Origin::Shipped(place.get_ref().clone()),
            });
        }
        let lacks = |keys| self.error(place.span(), format!("this source also needs {keys}"));
        let pin = || match (&table.version, &table.sha256) {
            (Some(version), Some(sha256)) => {
                Ok(Pin { version: self.identifier(version)?, sha256: self.checksum(sha256)? })
            }
            _ => Err(lacks("`version` and `sha256`")),
        };
        let registry = match table {
            SourceTable { crate_name: Some(_), .. } => Registry::Crates(pin()?),
            SourceTable { pypi: Some(_), .. } => Registry::PyPi(pin()?),
            SourceTable { debian_source: Some(_), .. } => Registry::DebianSource,
            _ => Registry::Debian { companions: &[] },
        };
        let root = table.root.as_ref().map(|root| self.pattern(root)).transpose()?;
        Ok(Origin::Package(Package {
            registry,
            name: self.identifier(place)?,
            root: root.map(|root| root.to_string()).unwrap_or_default(),
            licence: table.licence.clone().ok_or_else(|| lacks("`licence`"))?,
        }))
    }

    fn group(&self, table: &CompileTable, names: &[&str]) -> Result<Group> {
        let patterns = |words: &[Word]| words.iter().map(|w| self.pattern(w)).try_collect();
        let variants = (table.variants.iter())
            .map(|(name, flags)| Ok((format!(":{name}"), self.flags(flags, names)?)));
        let mut variants: Vec<_> = variants.collect::<Result<_>>()?;
        if variants.is_empty() {
            variants.push(Default::default());
        }
        Ok(Group {
            files: patterns(&table.files)?,
            exclude: patterns(&table.exclude)?,
            flags: self.flags(&table.flags, names)?,
            targets: table.targets.iter().map(|targets| self.targets(targets)).try_collect()?,
            variants,
        })
    }

    fn template(&self, table: &TemplateTable) -> Result<Template> {
        let sizes = table.sizes.get_ref();
        if sizes.is_empty() {
            return Err(self.error(table.sizes.span(), "give at least one size"));
        }
        sizes.iter().try_for_each(|size| self.at(size, |&size| template::check_size(size)))?;
        Ok(Template {
            sizes: sizes.iter().map(|size| *size.get_ref()).collect(),
            head: table.head.clone(),
            repeat: table.repeat.clone(),
            tail: table.tail.clone(),
        })
    }

    /// `sources` are the names that `${NAME}` may stand for.
    fn flags(&self, flags: &[Word], sources: &[&str]) -> Result<Vec<String>> {
        let known = [sources, &[DEVICE_LIBS]].concat();
        let check = |flag: &String| match placeholders(flag).find(|name| !known.contains(name)) {
            Some(name) => Err(unknown("source", name, &known)),
            None => Ok(flag.clone()),
        };
        flags.iter().map(|flag| self.at(flag, check)).collect()
    }

    /// A glob that matches some target.
    fn targets(&self, word: &Word) -> Result<Pattern> {
        let pattern = self.pattern(word)?;
        if !Target::all().any(|target| pattern.matches(target.name)) {
            self.at(word, |name| Target::named(name))?;
        }
        Ok(pattern)
    }

    /// A glob that stays inside its source.
    fn pattern(&self, word: &Word) -> Result<Pattern> {
        let inside = |part: Component| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(word.get_ref()).components().all(inside) {
            let error = self.error(word.span(), "this path leaves its source");
            return Err(error.help("write it relative to the source's folder, with no `..`"));
        }
        Pattern::new(word.get_ref().trim_start_matches("./"))
            .map_err(|cause| self.error(word.span(), format!("bad pattern: {}", cause.msg)))
    }

    /// A package's name or version, which no client can take for an option or an address.
    fn identifier(&self, word: &Word) -> Result<String> {
        let text = word.get_ref();
        let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c));
        let message = "a package's name or version holds only letters, digits and - _ . +";
        is_plain.then(|| text.clone()).ok_or_else(|| self.error(word.span(), message))
    }

    fn checksum(&self, word: &Word) -> Result<String> {
        let text = word.get_ref().to_ascii_lowercase();
        let is_sha256 = text.len() == 64 && text.chars().all(|c| c.is_ascii_hexdigit());
        let message = "a SHA-256 checksum is 64 hexadecimal digits";
        is_sha256.then_some(text).ok_or_else(|| self.error(word.span(), message))
    }

    /// Points the error of `check` at `value`.
    fn at<T, U>(&self, value: &Spanned<T>, check: impl FnOnce(&T) -> Result<U>) -> Result<U> {
        check(value.get_ref()).map_err(|error| self.error(value.span(), error))
    }

    fn error(&self, span: Range<usize>, message: impl std::fmt::Display) -> Error {
        self.file.error_at(span, message)
    }
}
