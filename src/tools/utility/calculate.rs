//! Arithmetic on double-precision numbers.

use mcp_actors::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;
use winnow::ascii::{float, multispace0};
use winnow::combinator::{alt, cut_err, delimited, opt, peek, preceded, repeat, terminated};
use winnow::token::one_of;
use winnow::{ModalResult, Parser};

use super::Answer;
use crate::domain::text::{head, quoted};
use crate::settings::Settings;

const EXPRESSION_CHARS: usize = 10_000;
/// The parser recurses once per open parenthesis.
const NESTING: usize = 64;
/// Every whole number up to here has a double of its own.
const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;

const DIVISION_BY_ZERO: &str = "divides by zero";
const TOO_LARGE: &str = "holds a number beyond 1.8e308, the limit";

/// A number, or why the part that was read has none.
type Value = Result<f64, &'static str>;

#[derive(Deserialize, JsonSchema)]
pub struct Expression {
    /// Such as (2 + 3) * -4.5 / 2
    expression: String,
}

pub fn calculate(_: &Settings, Expression { expression }: Expression) -> Answer {
    match evaluate(&expression) {
        Ok(value) => Ok(format!("{expression} = {}", written(value))),
        Err(reason) => Err(ToolError::validation(format!("{} {reason}.", quoted(&expression)))),
    }
}

fn evaluate(expression: &str) -> Result<f64, String> {
    if head(expression, EXPRESSION_CHARS).len() < expression.len() {
        return Err(format!("is over the limit of {EXPRESSION_CHARS} characters; work it out in parts"));
    }
    if nesting(expression) > NESTING {
        return Err(format!("nests parentheses over the limit of {NESTING} deep; work it out in parts"));
    }
    let value = sum.parse(expression).map_err(|error| match &expression[error.offset()..] {
        "" => "ends too soon: a number or a closing parenthesis is missing".to_owned(),
        rest => format!("cannot be read from {} on; use numbers, + - * / and parentheses", quoted(rest)),
    })?;
    Ok(value?)
}

fn nesting(expression: &str) -> usize {
    let depths = expression.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(byte == b'(')).saturating_sub(usize::from(byte == b')'));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

fn sum(input: &mut &str) -> ModalResult<Value> {
    chain(input, ['+', '-'], product)
}

fn product(input: &mut &str) -> ModalResult<Value> {
    chain(input, ['*', '/'], factor)
}

/// Operands with operators of one precedence between them, applied from the left.
fn chain(input: &mut &str, operators: [char; 2], operand: fn(&mut &str) -> ModalResult<Value>) -> ModalResult<Value> {
    let first = operand(input)?;
    repeat(0.., (one_of(operators), cut_err(operand))).fold(move || first, apply).parse_next(input)
}

fn factor(input: &mut &str) -> ModalResult<Value> {
    let signs = repeat(0.., terminated(one_of(['+', '-']), multispace0));
    let flip = |sign: f64, symbol| if symbol == '-' { -sign } else { sign };
    let sign = preceded(multispace0, signs.fold(|| 1.0, flip)).parse_next(input)?;
    let starts_with_digit = peek((opt('.'), one_of('0'..='9')));
    let number = preceded(starts_with_digit, float).map(finite);
    let value = terminated(alt((delimited('(', cut_err(sum), cut_err(')')), number)), multispace0).parse_next(input)?;
    Ok(value.map(|value| sign * value))
}

fn apply(left: Value, (operator, right): (char, Value)) -> Value {
    let (left, right) = (left?, right?);
    finite(match operator {
        '+' => left + right,
        '-' => left - right,
        '*' => left * right,
        _ if right == 0.0 => return Err(DIVISION_BY_ZERO),
        _ => left / right,
    })
}

fn finite(value: f64) -> Value {
    if value.is_finite() { Ok(value) } else { Err(TOO_LARGE) }
}

/// Shows only the digits that a double can vouch for, so that 0.1 + 0.2 is 0.3.
fn written(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < LARGEST_EXACT {
        return (value as i64).to_string();
    }
    let rounded = format!("{value:.14e}").parse().ok().filter(|rounded: &f64| rounded.is_finite()).unwrap_or(value);
    if (1e-7..1e15).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// A fully parenthesised expression with its value, which is not finite after a division by zero.
    fn expressions() -> impl Strategy<Value = (String, f64)> {
        let number = (-999..999_i32).prop_map(|quarters| f64::from(quarters) / 4.0).prop_map(|n| (n.to_string(), n));
        number.prop_recursive(5, 32, 2, |inner| {
            (inner.clone(), 0..4_usize, inner).prop_map(|((left, a), at, (right, b))| {
                let value = [a + b, a - b, a * b, if b == 0.0 { f64::NAN } else { a / b }][at];
                (format!("({left} {}{right})", ["+", "-", "*", "/"][at]), value)
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_expression_has_the_value_that_it_was_built_with((text, value) in expressions()) {
            prop_assert_eq!(evaluate(&text).ok(), finite(value).ok());
        }

        #[test]
        fn any_text_gives_a_finite_number_or_a_reason(text in "[-+*/(). 0-9eé]{0,12}") {
            prop_assert!(evaluate(&text).map_or_else(|reason| !reason.is_empty(), f64::is_finite));
        }
    }
}
