//! Ops that work on each element by itself. On small tensors the values are followed too.

use itertools::Itertools;
use tfx_model::DType;

use super::op::{Op, Outcome, broadcast, common, stretched};
use super::{Patterns, Rules};
use crate::tensor_info::Content;
use crate::{Dim, TensorInfo};

pub const PATTERNS: Patterns = &[
    (
        "Acos Acosh Angle Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e
        BesselK1 BesselK1e BesselY0 BesselY1 Bucketize ClipByValue ComplexAbs Conj Cos Cosh Dawsn Dequantize Digamma Elu
        Erf Erfc Erfinv Exp Expint Expm1 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars
        FakeQuantWithMinMaxVarsPerChannel FresnelCos FresnelSin Imag Inv Invert IsFinite IsInf IsNan LeakyRelu Lgamma Log
        Log1p Ndtri PopulationCount QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3
        QuantizeAndDequantizeV4 Real Reciprocal Relu Relu6 Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Spence Tan
        Tanh UniformDequantize UniformQuantize UniformRequantize XlaReducePrecision XlaSharding _MklFusedInstanceNorm
        _MklFusedMish _MklLayerNorm _MklSwish _UnaryOpsComposition",
        "[*s] -> [*s]",
    ),
    (
        "ApproximateEqual Cross EluGrad FakeQuantWithMinMaxArgsGradient InvGrad LeakyReluGrad ReciprocalGrad Relu6Grad
        ReluGrad RsqrtGrad SeluGrad SigmoidGrad SoftplusGrad SoftsignGrad SqrtGrad TanhGrad",
        "[*s] [*s] -> [*s]",
    ),
    (
        "FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient QuantizeAndDequantizeV4Grad",
        "[*s] [*s] [*r] -> [*s] [*r] [*r]",
    ),
    ("QuantizeV2", "[*s] [*r] -> [*s] [*r] [*r]"),
    ("QuantizeDownAndShrinkRange QuantizedBiasAdd QuantizedRelu QuantizedRelu6 QuantizedReluX Requantize", "[*s] -> [*s] [] []"),
    ("RequantizationRange", "-> []"),
];

pub const RULES: Rules = &[
    (
        "CheckNumerics CheckNumericsV2 Copy CopyHost DebugGradientIdentity DebugIdentityV2 DeepCopy Enter Exit
        GuaranteeConst Identity IdentityN LoopCond NextIteration PreventGradient Print RefEnter RefExit RefIdentity
        RefNextIteration Snapshot StopGradient XlaOptimizationBarrier",
        |op| Ok(op.inputs.iter().map(|&input| input.clone()).collect()),
    ),
    ("RefSwitch Switch _SwitchN", |op| Ok(vec![op.info(0).clone()])),
    ("Abs Cast Ceil Floor LogicalNot Neg OnesLike Rint Round Sqrt Square ZerosLike", unary),
    (
        "Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual
        Igamma IgammaGradA Igammac LeftShift Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod Mul MulNoNan NextAfter
        NotEqual Polygamma Pow RandomGammaGrad RealDiv RightShift SquaredDifference Sub TruncateDiv TruncateMod Xdivy
        Xlog1py Xlogy Zeta",
        binary,
    ),
    ("QuantizedAdd QuantizedMul", |op| Ok(vec![TensorInfo::of(broadcast(&op.dims(0)?, &op.dims(1)?)?), TensorInfo::scalar()])),
    ("AccumulateNV2 AddN", |op| {
        let lists = op.inputs.iter().filter(|input| input.dtype == DType::VARIANT).copied().cloned();
        let sum = TensorInfo::shaped(common(op.inputs.iter().copied())?);
        Ok(vec![lists.reduce(|a, b| a.join(&b)).unwrap_or(sum)])
    }),
    ("Betainc SelectV2", |op| {
        let dims = broadcast(&broadcast(&op.dims(1)?, &op.dims(2)?)?, &op.dims(0)?)?;
        Ok(vec![if op.name() == "Betainc" { TensorInfo::of(dims) } else { select(op, TensorInfo::of(dims)) }])
    }),
    ("Select", |op| {
        let mask = op.shape(0).is_some_and(|dims| dims.len() > 1).then(|| op.info(0));
        let result = TensorInfo::shaped(common([op.info(1), op.info(2)].into_iter().chain(mask))?);
        // A vector chooses between rows, and does not broadcast.
        let chooses_rows = op.shape(0).is_some_and(|dims| dims.len() == 1) && op.info(0).shape != result.shape;
        Ok(vec![if chooses_rows { result } else { select(op, result) }])
    }),
];

fn unary(op: &Op) -> Outcome {
    let input = op.info(0);
    let dtype = op.node.outputs.first().copied().unwrap_or_default();
    let of_integer = |value: &Dim| match op.name() {
        "Abs" => value.max(value * -1),
        "Cast" if dtype == DType::BOOL => negate(&equal(value, &0.into())),
        "Cast" => value.clone(),
        "LogicalNot" => negate(value),
        "Neg" => value * -1,
        "Square" => value * value,
        _ => value.forgotten(),
    };
    let of_float = |value: &f64| match op.name() {
        "Abs" => value.abs(),
        "Ceil" => value.ceil(),
        "Floor" => value.floor(),
        "Neg" => -value,
        "Rint" | "Round" => value.round_ties_even(),
        "Sqrt" => value.sqrt(),
        "Square" => value * value,
        _ => *value,
    };
    let filled = |value: i64| input.few().map(|count| Content::Integers(vec![value.into(); count]));
    let content = match (op.name(), &input.content) {
        ("ZerosLike", Content::List(_)) if dtype == DType::VARIANT => Some(input.content.clone()),
        ("ZerosLike", _) => filled(0),
        ("OnesLike", _) => filled(1),
        ("Cast", Content::Integers(_)) if dtype.is_float() => {
            op.numbers(0).map(|numbers| floats(dtype, numbers.into_iter().map(|number| number as f64)))
        }
        ("Cast", Content::Floats(values)) if dtype.is_integer() => {
            let whole = |value: &f64| if value.abs() < 1e15 { (*value as i64).into() } else { Dim::UNKNOWN };
            Some(Content::Integers(values.iter().map(whole).collect()))
        }
        (_, Content::Integers(values)) => Some(Content::Integers(values.iter().map(of_integer).collect())),
        (_, Content::Floats(values)) => Some(floats(dtype, values.iter().map(of_float))),
        _ => None,
    };
    Ok(vec![input.like().holding(content.unwrap_or_default())])
}

/// Rounded as `dtype` would hold them.
fn floats(dtype: DType, values: impl Iterator<Item = f64>) -> Content {
    let values = values.map(|value| if dtype == DType::F32 { f64::from(value as f32) } else { value }).collect_vec();
    if values.iter().all(|value| value.is_finite()) { Content::Floats(values) } else { Content::Unknown }
}

fn binary(op: &Op) -> Outcome {
    let a = op.dims(0)?;
    let b = op.dims(1)?;
    // Such a comparison gives a scalar where the shapes do not broadcast.
    let is_lenient = op.node.attrs().flag("incompatible_shape_error") == Some(false);
    let dims = match broadcast(&a, &b) {
        Err(_) if is_lenient => return Ok(vec![TensorInfo::scalar()]),
        _ if is_lenient && !a.iter().rev().zip(b.iter().rev()).all(|(a, b)| a.equals(b) || a.is(1) || b.is(1)) => {
            return Ok(vec![TensorInfo::UNKNOWN]);
        }
        dims => dims?,
    };
    if let (Content::Unknown, Content::Unknown | Content::Floats(_)) | (Content::Floats(_), Content::Unknown) =
        (&op.info(0).content, &op.info(1).content)
    {
        return Ok(vec![TensorInfo::of(dims)]);
    }
    let [a, b] = [0, 1].map(|index| stretched(op.info(index), dims.clone()));
    let content = match (&a.content, &b.content, a.integers().zip(b.integers())) {
        (Content::Floats(a), Content::Floats(b), _) => {
            floats(op.info(0).dtype, a.iter().zip(b).map(|(&a, &b)| of_floats(op.name(), a, b)))
        }
        (.., Some((a, b))) => Content::Integers(a.iter().zip(&b).map(|(a, b)| of_integers(op.name(), a, b)).collect()),
        _ => Content::Unknown,
    };
    Ok(vec![TensorInfo::of(dims).holding(content)])
}

fn of_floats(op: &str, a: f64, b: f64) -> f64 {
    match op {
        "Add" | "AddV2" => a + b,
        "Sub" => a - b,
        "Mul" => a * b,
        "Div" | "RealDiv" => a / b,
        "Maximum" => a.max(b),
        "Minimum" => a.min(b),
        _ => f64::NAN,
    }
}

fn of_integers(op: &str, a: &Dim, b: &Dim) -> Dim {
    let rounds_down = a.is_at_least(0) && b.is_at_least(0);
    match op {
        "Add" | "AddV2" => a + b,
        "Sub" => a - b,
        "Mul" => a * b,
        "FloorDiv" => a.floor_div(b),
        "FloorMod" => a.floor_mod(b),
        "Div" | "TruncateDiv" if rounds_down => a.floor_div(b),
        "Mod" | "TruncateMod" if rounds_down => a.floor_mod(b),
        "LogicalAnd" if a.is(0) || b.is(0) => 0.into(),
        "LogicalOr" if a.is(1) || b.is(1) => 1.into(),
        "Maximum" | "LogicalOr" => a.max(b),
        "Minimum" | "LogicalAnd" => a.min(b),
        "Pow" => match b.number() {
            Some(exponent @ 0..64) => std::iter::repeat_n(a, exponent as usize).product(),
            _ => Dim::UNKNOWN,
        },
        "Equal" => equal(a, b),
        "NotEqual" => negate(&equal(a, b)),
        "Less" => less(a, b),
        "Greater" => less(b, a),
        "LessEqual" => negate(&less(b, a)),
        "GreaterEqual" => negate(&less(a, b)),
        _ => Dim::UNKNOWN,
    }
}

fn truth(holds: bool, fails: bool) -> Dim {
    if holds || fails { i64::from(holds).into() } else { Dim::UNKNOWN }
}

fn less(a: &Dim, b: &Dim) -> Dim {
    truth(a.is_at_most(b - 1), b.is_at_most(a))
}

fn equal(a: &Dim, b: &Dim) -> Dim {
    truth(a.equals(b), less(a, b).is(1) || less(b, a).is(1))
}

fn negate(value: &Dim) -> Dim {
    truth(value.is(0), value.is(1))
}

fn select(op: &Op, result: TensorInfo) -> TensorInfo {
    let at = |index| stretched(op.info(index), result.shape.clone()?).integers();
    let chosen = || {
        let each = itertools::izip!(at(0)?, at(1)?, at(2)?).map(|(condition, yes, no)| match condition.number() {
            Some(0) => no,
            Some(_) => yes,
            None => yes.join(&no),
        });
        Some(Content::Integers(each.collect()))
    };
    let content = chosen().unwrap_or_default();
    result.holding(content)
}
