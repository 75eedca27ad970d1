//! The operators and methods of expressions.

use super::convert::FromValue;
use super::value::Value;
use crate::base::{Result, invalid, spelled_enum};

spelled_enum! {
    /// `Below` gives the last value of a half-open range.
    Unary {
        Not "!", Neg "-", AsInt "as int", AsFloat "as float", Below "below", Abs "abs", Sqrt "sqrt",
        Log2 "log2", Ceil "ceil", Floor "floor", Ilog2 "ilog2", IsPowerOfTwo "is_power_of_two",
        NextPowerOfTwo "next_power_of_two", Product "product", Sum "sum", Len "len",
    }
}

spelled_enum! {
    /// `Drawn` gives a size that is drawn from a range.
    Binary {
        Add "+", Sub "-", Mul "*", Div "/", Rem "%", Shl "<<", Shr ">>", BitAnd "&", BitOr "|", BitXor "^",
        Eq "==", Ne "!=", Lt "<", Le "<=", Gt ">", Ge ">=", And "&&", Or "||", Min "min", Max "max",
        Pow "pow", DivCeil "div_ceil", NextMultipleOf "next_multiple_of", Drawn "..=", Repeat "repeat",
        Index "index", Take "take", Skip "skip",
    }
}

impl Unary {
    pub(super) fn apply(self, operand: &Value) -> Result<Value> {
        let fold = |items: &[Value], operator: Binary, start| {
            items.iter().try_fold(Value::Int(start), |total, item| operator.apply(&total, item))
        };
        let result = match (self, operand) {
            (Self::Product, Value::List(items)) => Some(fold(items, Binary::Mul, 1)?),
            (Self::Sum, Value::List(items)) => Some(fold(items, Binary::Add, 0)?),
            (Self::Len, Value::List(items)) => Some(items.len().into()),
            (Self::Not, Value::Bool(value)) => Some((!value).into()),
            (Self::Neg, Value::Float(value)) => Some(Value::Float(-value)),
            (Self::Abs, Value::Float(value)) => Some(value.abs().into()),
            (Self::Neg, _) => Some(Binary::Sub.apply(&Value::Int(0), operand)?),
            (Self::Abs, _) => Some(Binary::Max.apply(operand, &Self::Neg.apply(operand)?)?),
            (Self::Below, Value::Int(value)) => value.checked_sub(1).map(Value::Int),
            (Self::Below, Value::Float(_)) | (Self::AsInt, Value::Int(_)) => Some(operand.clone()),
            (Self::AsInt, Value::Bool(value)) => Some(u8::from(*value).into()),
            (Self::Ilog2, Value::Int(value)) => value.checked_ilog2().map(Value::from),
            (Self::IsPowerOfTwo, Value::Int(value)) => {
                Some((*value > 0 && value.count_ones() == 1).into())
            }
            (Self::NextPowerOfTwo, Value::Int(value)) => {
                u64::try_from(*value).ok().and_then(u64::checked_next_power_of_two).map(Value::from)
            }
            _ => operand.as_number().and_then(|value| match self {
                Self::AsInt => Some(Value::Int(value as i128)),
                Self::AsFloat => Some(value.into()),
                Self::Sqrt => Some(value.sqrt().into()),
                Self::Log2 => Some(value.log2().into()),
                Self::Ceil => Some(value.ceil().into()),
                Self::Floor => Some(value.floor().into()),
                _ => None,
            }),
        };
        result.ok_or_else(|| invalid!("`{self}` does not apply to {operand}"))
    }
}

impl Binary {
    pub(super) fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        // A fuzzer that rejects many draws spends its time here, so integers come first.
        if let (Value::Int(a), Value::Int(b)) = (left, right)
            && let Some(result) = self.on_integers(*a, *b)
        {
            return Ok(Value::Int(result));
        }
        let numbers = left.as_number().zip(right.as_number());
        let order = match (left, right) {
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
            _ => numbers.and_then(|(a, b)| a.partial_cmp(&b)),
        };
        let is_equal = order.map_or(left == right, |order| order.is_eq());
        let result = match (self, left, right) {
            (Self::Eq, ..) => Some(is_equal.into()),
            (Self::Ne, ..) => Some((!is_equal).into()),
            (Self::Lt, ..) => order.map(|order| order.is_lt().into()),
            (Self::Le, ..) => order.map(|order| order.is_le().into()),
            (Self::Gt, ..) => order.map(|order| order.is_gt().into()),
            (Self::Ge, ..) => order.map(|order| order.is_ge().into()),
            (Self::Drawn, ..) => {
                let (low, high) = (usize::from_value(left)?, usize::from_value(right)?);
                (low <= high).then_some(Value::Drawn(low, high))
            }
            (Self::Repeat, ..) => Some(vec![left.clone(); u16::from_value(right)?.into()].into()),
            (Self::Index, Value::List(items), _) => items.get(usize::from_value(right)?).cloned(),
            (Self::Take, Value::List(all), _) => {
                all.get(..usize::from_value(right)?).map(Value::from)
            }
            (Self::Skip, Value::List(all), _) => {
                all.get(usize::from_value(right)?..).map(Value::from)
            }
            (_, Value::Int(_), Value::Int(_)) => None,
            _ => numbers.and_then(|(a, b)| self.on_floats(a, b)).map(Value::Float),
        };
        result.ok_or_else(|| invalid!("`{left} {self} {right}` overflows or is undefined"))
    }

    fn on_integers(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Sub => a.checked_sub(b),
            Self::Mul => a.checked_mul(b),
            Self::Div => a.checked_div(b),
            Self::Rem => a.checked_rem(b),
            Self::Shl => a.checked_mul((0..127).contains(&b).then(|| 1 << b)?),
            Self::Shr => a.checked_shr(b.try_into().ok()?),
            Self::BitAnd => Some(a & b),
            Self::BitOr => Some(a | b),
            Self::BitXor => Some(a ^ b),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::Pow => a.checked_pow(b.try_into().ok()?),
            Self::DivCeil => a.checked_add(b - 1)?.checked_div_euclid(b),
            Self::NextMultipleOf => Self::DivCeil.on_integers(a, b)?.checked_mul(b),
            _ => None,
        }
    }

    fn on_floats(self, a: f64, b: f64) -> Option<f64> {
        let result = match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Rem => a % b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Pow => a.powf(b),
            _ => return None,
        };
        result.is_finite().then_some(result)
    }
}
