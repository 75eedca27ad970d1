//! `--set NAME=V1,V2`.

use std::path::Path;

use super::case::Case;
use super::choices::Choices;
use super::selection::Selection;
use super::variants::is_compiled;
use crate::base::{Context, Result, bail, ensure, guarded, sorted};
use crate::params::{Config, Override, Value, split_list};
use crate::registry::{Function, functions};
use crate::tensor::MemberPath;

/// The flags that name a parameter of this op. Their values take the kind that the parameter has there.
pub(super) fn parse(selection: &Selection, op: &'static str) -> Result<Vec<Override>> {
    let mut functions = functions().to_vec();
    functions.retain(|function| function.op == op && selection.may_select(function));
    let mut overrides: Vec<Override> = Vec::new();
    for flag in &selection.set {
        let Some((asked, text)) = flag.split_once('=') else { continue };
        let params = functions.iter().flat_map(|it| it.configs.terms()).flat_map(|it| it.names);
        let mut names = params.chain(functions.iter().flat_map(|it| it.axes()));
        let Some(name) = names.find(|name| *name == asked.trim()) else { continue };
        let values = Choices::of(op, name)
            .map_or_else(|| parse_values(name, text, &functions), |it| it.several(text));
        let values = values.context(format_args!("--set {flag}"))?;
        check_compiled(name, &values, &functions).context(format_args!("--set {flag}"))?;
        match overrides.iter_mut().find(|earlier| earlier.name == name) {
            Some(earlier) => earlier.values.extend(values),
            None => overrides.push(Override { name, values }),
        }
    }
    Ok(overrides)
}

/// Fails if a flag changes none of the selected cases, or gives one a value that it cannot take.
pub(super) fn check(flags: &[String], cases: &[&Case]) -> Result<()> {
    // cargo gives every bench target the same flags. If no case is selected, they are for another.
    for flag in flags.iter().filter(|_| !cases.is_empty()) {
        let Some((name, _)) = flag.split_once('=') else {
            bail!("--set {flag}: expected NAME=V1,V2")
        };
        let mut changed =
            cases.iter().filter(|it| it.params().find(name.trim()).is_some()).peekable();
        if name == "dtype" {
            bail!("--set {flag}: element types are compiled in; choose among them with --dtype");
        } else if changed.peek().is_none() {
            let known = cases.iter().flat_map(|case| case.params().0).map(|(name, _)| name);
            let known = sorted(known.filter(|it| *it != "dtype")).join(", ");
            bail!("--set {flag}: no selected case has a parameter `{name}`; they have: {known}");
        }
        changed.try_for_each(|case| case.check_values())?;
    }
    Ok(())
}

/// Among the values of a const parameter or of `formats`, the flag can only choose.
fn check_compiled(name: &'static str, values: &[Value], functions: &[&Function]) -> Result<()> {
    let has_it = |it: &&&Function| it.first_variant().fixes(name);
    let owners = Vec::from_iter(functions.iter().filter(has_it));
    for value in values.iter().filter(|_| !owners.is_empty()) {
        let tuned = Config(vec![(name, value.clone())]);
        ensure!(
            owners.iter().any(|function| is_compiled(function, &tuned)),
            "`{name}` is compiled in, and no variant is compiled for {value}"
        );
    }
    Ok(())
}

fn parse_values(name: &str, text: &str, functions: &[&Function]) -> Result<Vec<Value>> {
    ensure!(!text.trim().is_empty(), "there is no value");
    let examples = Vec::from_iter(functions.iter().filter_map(|function| example(function, name)));
    let all_are = |is: fn(&Value) -> bool| !examples.is_empty() && examples.iter().all(is);
    let mut values = Vec::new();
    if all_are(|example| matches!(example, Value::Str(_))) {
        // A path that exists is taken whole, whatever commas or brackets it has.
        for item in if Path::new(text).exists() { vec![text] } else { split_list(text) } {
            values.extend(paths(Value::parse_string(item))?);
        }
        return Ok(values);
    }
    split_list(text).into_iter().map(|item| parse_like(item, &examples)).collect()
}

/// A value of the kind that the examples have.
pub(super) fn parse_like(text: &str, examples: &[Value]) -> Result<Value> {
    let value = Value::parse(text);
    for kind in examples.iter().map(Value::kind_name) {
        ensure!(kind == value.kind_name(), "`{text}` is not {kind}");
    }
    let all_are = |is: fn(&Value) -> bool| !examples.is_empty() && examples.iter().all(is);
    // One spelling for each value, so that ids do not depend on how it was typed.
    Ok(match value {
        Value::Int(int) if all_are(|it| matches!(it, Value::Float(_))) => Value::Float(int as f64),
        Value::Float(float)
            if float.fract() == 0.0 && all_are(|it| matches!(it, Value::Int(_))) =>
        {
            Value::Int(float as _)
        }
        other => other,
    })
}

/// A value that the parameter has in the function's own configs or axes.
fn example(function: &Function, name: &str) -> Option<Value> {
    let lists = [function.configs].into_iter().chain(function.tuning.iter().map(|it| it.axes));
    let mut configs = lists.flat_map(|list| guarded(|| list.list(0, function.op, 1))).flatten();
    configs.find_map(|config| config.find(name).cloned())
}

/// The files, or the tensors in files, that a glob matches, or the value itself if it is none.
fn paths(value: Value) -> Result<Vec<Value>> {
    let Value::Str(text) = &value else { return Ok(vec![value]) };
    if !text.contains(['*', '?', '[']) || Path::new(&**text).exists() {
        return Ok(vec![value]);
    }
    let matches = match MemberPath::parse(text) {
        Some(member) => member.expand(&files(member.file)?)?,
        None => files(text)?,
    };
    Ok(matches.into_iter().map(Value::from).collect())
}

fn files(pattern: &str) -> Result<Vec<String>> {
    if Path::new(pattern).exists() {
        return Ok(vec![pattern.to_owned()]);
    }
    let mut matches = Vec::new();
    for path in glob::glob(pattern).context(pattern)? {
        matches.push(path.context(pattern)?.to_string_lossy().into_owned());
    }
    ensure!(!matches.is_empty(), "no file matches `{pattern}`");
    Ok(matches)
}

#[test]
fn globs_reach_the_tensors_in_files() {
    let folder = tempfile::tempdir().unwrap();
    let inside = |name: &str| format!("{}/{name}", folder.path().display());
    let index = r#"{"weight_map": {"h.0": "", "h.1": "", "bias": ""}}"#;
    std::fs::write(inside("m[1].safetensors.index.json"), index).unwrap();
    let tensors = ["h.0", "h.1"].map(|it| inside(&format!("m[1].safetensors.index.json:{it}")));
    for glob in ["*.safetensors.index.json:h.*", "m[1].safetensors.index.json:h.?"] {
        assert_eq!(paths(inside(glob).into()).unwrap(), tensors.clone().map(Value::from));
    }
    let absent = paths(inside("absent.safetensors:*").into()).unwrap_err();
    assert!(absent.to_string().contains("no file matches"));
}
