//! The signature of StableHLO's `main`, and what `jax.export` says about its symbolic sizes.

use std::ops::Range;

use itertools::Itertools;
use tfx_hlo::{TENSORFLOW_ARGUMENT, function_start};
use tfx_model::DType;

use super::interface::{Interface, Parameter};
use super::size::{Constraint, Size};

/// Holds the user's function in an export that has symbolic sizes. Only its arguments have the user's names.
const WRAPPED: &str = "@_wrapped_jax_export_main";
const GLOBAL_CONSTANT: &str = "jax.global_constant";
const PLATFORM: &str = "_platform_index";
const MOST_CONSTRAINTS: usize = 256;

#[derive(Debug)]
pub struct Main {
    /// What is between its parentheses, in the module's text.
    list: Range<usize>,
    arguments: Vec<Argument>,
    results: Vec<String>,
    has_odd_result: bool,
    /// Just past the brace that opens its body.
    body: usize,
}

/// Such as `%arg0: tensor<4xf32> {tf.aliasing_output = 0} loc("x")`.
#[derive(Debug)]
struct Argument {
    value: String,
    r#type: String,
    rest: String,
}

/// The characters that are in no brackets and no string, and the brackets that lead away from those and back to them.
fn outermost(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut depth, mut is_in_string, mut last) = (0usize, false, ' ');
    text.char_indices().filter(move |&(_, c)| {
        let before = std::mem::replace(&mut last, c);
        let outer_depth = depth;
        match c {
            _ if is_in_string && before == '\\' => last = ' ',
            '"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' if c != '>' || before != '-' => depth = depth.saturating_sub(1),
            _ => {}
        }
        !is_in_string && outer_depth.min(depth) == 0
    })
}

/// What is in the brackets that `text` starts with, and what follows them.
fn enclosed(text: &str) -> Option<(&str, &str)> {
    let (end, _) = outermost(text).nth(1).filter(|_| text.starts_with(['(', '{']))?;
    Some((&text[1..end], text.get(end + 1..)?))
}

fn items(list: &str) -> Vec<&str> {
    let commas = outermost(list).filter(|&(_, c)| c == ',').map(|(at, _)| at + 1);
    let bounds = [0].into_iter().chain(commas).chain([list.len() + 1]).tuple_windows();
    bounds.map(|(start, end)| list[start..end - 1].trim()).filter(|item| !item.is_empty()).collect()
}

fn quoted_after<'t>(text: &'t str, mark: &str) -> Option<&'t str> {
    text.split_once(mark)?.1.trim_start_matches([' ', '=']).strip_prefix('"')?.split('"').next()
}

impl Argument {
    fn parse(text: &str) -> Option<Self> {
        let (value, rest) = text.split_once(':')?;
        let rest = rest.trim_start();
        let end = outermost(rest).find(|&(_, c)| c.is_whitespace() || c == '{').map_or(rest.len(), |(at, _)| at);
        Some(Self { value: value.trim().into(), r#type: rest[..end].into(), rest: rest[end..].into() })
    }

    fn constant(&self) -> Option<&str> {
        quoted_after(&self.rest, GLOBAL_CONSTANT)
    }

    fn name(&self) -> Option<&str> {
        self.constant().or_else(|| quoted_after(&self.rest, "loc(").filter(|_| self.rest.ends_with("\")")))
    }

    /// Its sizes, with `None` for `?`, and its element. A tensor with an encoding, such as bounds, is XLA's to handle.
    fn tensor(&self) -> Option<(Vec<Option<i64>>, &str)> {
        let mut rest = self.r#type.strip_prefix("tensor<")?.strip_suffix('>').filter(|inner| !inner.contains(','))?;
        let mut dims = Vec::new();
        while let Some((size, after)) =
            rest.split_once('x').filter(|(size, _)| *size == "?" || size.parse::<i64>().is_ok())
        {
            dims.push(size.parse().ok());
            rest = after;
        }
        Some((dims, rest))
    }

    fn is_open(&self) -> bool {
        self.tensor().is_some_and(|(dims, _)| dims.contains(&None))
    }
}

fn dtype(element: &str) -> DType {
    let name = match element {
        "i1" => "bool",
        "complex<f32>" => "c64",
        "complex<f64>" => "c128",
        other => &other.to_lowercase().replace("ui", "u"),
    };
    DType::parse(name).unwrap_or_default()
}

impl Main {
    pub fn find(text: &str) -> Option<Self> {
        Self::named(text, "@main")
    }

    fn named(text: &str, symbol: &str) -> Option<Self> {
        let signature = &text[function_start(text, symbol)?..];
        let offset = |rest: &str| text.len() - rest.len();
        let (list, tail) = enclosed(signature)?;
        let mut rest = tail;
        let mut results = Vec::new();
        if let Some((types, after)) =
            rest.trim_start().strip_prefix("->").and_then(|types| enclosed(types.trim_start()))
        {
            results.extend(
                items(types).iter().map_while(|result| quoted_after(result, "jax.result_info")).map(String::from),
            );
            rest = after;
        }
        let brace = |rest: &str| outermost(rest).find(|&(_, c)| c == '{').map(|(at, _)| at);
        if let Some(attributes) = brace(rest).filter(|&at| rest[..at].trim_end().ends_with("attributes")) {
            rest = enclosed(&rest[attributes..])?.1;
        }
        let body = offset(rest) + brace(rest)? + 1;
        let gives = &text[offset(tail)..body];
        Some(Self {
            has_odd_result: gives.contains(".token") || gives.matches("tuple<").count() > 1,
            list: offset(signature) + 1..offset(signature) + 1 + list.len(),
            arguments: items(list).into_iter().map(Argument::parse).collect::<Option<_>>()?,
            results,
            body,
        })
    }

    /// Where nothing else is open and the platforms have no names, the index of one stays an argument like any other.
    pub fn interface(&self, text: &str, knows_platforms: bool) -> Interface {
        let open = self.arguments.iter().filter(|argument| argument.is_open()).count();
        let has_platform = self.arguments.first().is_some_and(|first| first.constant() == Some(PLATFORM));
        let hides_platform = has_platform && (knows_platforms || open > 0);
        let wrapped = Self::named(text, WRAPPED).map(|wrapped| wrapped.arguments).unwrap_or_default();
        let wrapped = wrapped.iter().filter(|argument| argument.constant().is_none()).collect_vec();
        let first_own = usize::from(has_platform);
        let is_aligned = wrapped.len() + first_own == self.arguments.len();
        let mut specs = Some(specs(text)).filter(|specs| specs.len() == open).unwrap_or_default().into_iter();

        let parameters = self.arguments.iter().enumerate().skip(hides_platform.into()).map(|(index, argument)| {
            let value = argument.value.trim_start_matches('%');
            let inner = || wrapped.get(index.checked_sub(first_own)?).filter(|_| is_aligned)?.name();
            // TensorFlow's HLO has this one location for all its parameters.
            let name = argument.name().or_else(inner).filter(|name| *name != TENSORFLOW_ARGUMENT).unwrap_or(value);
            let (dims, element) = argument.tensor().unwrap_or_default();
            let spec = argument.is_open().then(|| specs.next()).flatten().unwrap_or_default();
            let dims = dims.into_iter().enumerate().map(|(axis, size)| match (size, spec.get(axis)) {
                (Some(size), _) => (size.to_string(), Size::Number(size)),
                (None, Some(symbolic)) => symbolic.clone(),
                // As for a TensorFlow model.
                (None, None) => {
                    let stem = name.replace(|c: char| !c.is_alphanumeric(), "_");
                    let name = if axis == 0 { "batch".into() } else { format!("{stem}_{axis}") };
                    (name.clone(), Size::Name(name))
                }
            });
            let (aliases, written) = (vec![value.into()], argument.r#type.clone());
            Parameter { name: name.into(), aliases, dtype: dtype(element), written, dims: dims.collect() }
        });
        let (parameters, results) = (parameters.collect(), self.results.clone());
        Interface {
            parameters,
            results,
            constraints: constraints(text),
            hides_platform,
            has_odd_result: self.has_odd_result,
            is_tupled: false,
        }
    }

    /// Gives the arguments these names and shapes and makes the platform a constant, as a caller would. No line moves.
    pub fn settle<'s>(
        &self,
        text: &str,
        given: impl Iterator<Item = (&'s str, &'s [i64])>,
        platform: Option<usize>,
    ) -> String {
        let mut arguments = self.arguments.iter();
        let constant = platform.and_then(|index| Some((index, arguments.next()?)));
        let constant = constant
            .map(|(index, first)| format!(" {} = stablehlo.constant dense<{index}> : {}", first.value, first.r#type));
        let mut prologue = constant.unwrap_or_default();
        let mut list = arguments.zip(given).enumerate().map(|(index, (argument, (name, shape)))| {
            let Argument { value, r#type, rest } = argument;
            // XLA names a parameter after its location.
            let unnamed = rest.strip_suffix("loc(unknown)").filter(|_| !name.contains('\\'));
            let rest = unnamed.map_or(rest.clone(), |attributes| format!("{attributes}loc(\"{name}\")"));
            let Some((_, element)) = argument.tensor().filter(|_| argument.is_open()) else {
                return format!("{value}: {type}{rest}");
            };
            let fixed = format!("tensor<{}x{element}>", shape.iter().format("x"));
            prologue += &format!(" {value} = stablehlo.convert %tfx.{index} : ({fixed}) -> {type} loc(unknown)");
            format!("%tfx.{index}: {fixed}{rest}")
        });
        let list = list.join(", ");
        let lines =
            "\n".repeat(text[self.list.clone()].matches('\n').count().saturating_sub(list.matches('\n').count()));
        [&text[..self.list.start], &list, &lines, &text[self.list.end..self.body], &prologue, &text[self.body..]]
            .concat()
    }
}

/// The shapes of the arguments that have a symbolic size. Each of JAX's assertions lists them in its message.
fn specs(text: &str) -> Vec<Vec<(String, Size)>> {
    let listed = text.split_once("polymorphic shapes specifications: ").and_then(|(_, rest)| rest.split('"').next());
    let shapes = listed.unwrap_or_default().split(".shape = ").skip(1).filter_map(|rest| {
        let dims = items(enclosed(rest)?.0).into_iter().map(|dim| Some((dim.to_owned(), Size::parse(dim)?)));
        dims.collect::<Option<Vec<_>>>()
    });
    shapes.filter(|dims| dims.iter().any(|(_, size)| !size.names().is_empty())).collect()
}

/// An export holds its constraints only in the messages of its assertions:
/// "… symbolic shape constraint b >= 4. Expected 'b - 4' to be greater or equal to 0".
fn constraints(text: &str) -> Vec<Constraint> {
    let each = text.split("symbolic shape constraint ").skip(1).filter_map(|rest| {
        let (rule, rest) = rest.split('"').next()?.split_once(". Expected '")?;
        let (size, rest) = rest.split_once("' to be ")?;
        Some(Constraint { size: Size::parse(size)?, is_equality: rest.starts_with("equal"), rule: rule.into() })
    });
    each.take(MOST_CONSTRAINTS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"// func.func @main(%old: tensor<f32>) {
func.func @main(%p: tensor<i32> {jax.global_constant = "_platform_index"},
  %a: tensor<?x2x?xcomplex<f32>> {note = "\\", other = "é, \")"} loc("x"), %b: tuple<tensor<i1>, tensor<ui8>>
) -> tensor<f32> attributes {f = (i1) -> i1} {
}"#;

    #[test]
    fn a_signature_is_read_and_settled_in_place() {
        let main = Main::find(TEXT).unwrap();
        let interface = main.interface(TEXT, false);
        let parameters = interface.parameters.iter().map(|each| (each.name.as_str(), each.dtype)).collect_vec();
        assert_eq!(parameters, [("x", DType::C64), ("b", DType::UNKNOWN)]);
        assert_eq!(interface.open_dims(), ["batch", "x_2"]);
        let settled = main.settle(TEXT, [("x", &[3, 2, 5][..]), ("b", &[])].into_iter(), Some(1));
        assert!(settled.contains("@main(%tfx.0: tensor<3x2x5xcomplex<f32>> {note"), "{settled}");
        assert!(settled.lines().nth(3).unwrap().contains("i1} { %p = stablehlo.constant dense<1> : tensor<i32> %a ="));
    }

    #[test]
    fn a_signature_that_is_cut_short_is_not_found() {
        let end = TEXT.rfind('{').unwrap();
        assert!(TEXT.char_indices().take_while(|&(at, _)| at <= end).all(|(at, _)| Main::find(&TEXT[..at]).is_none()));
    }
}
