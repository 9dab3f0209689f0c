//! Tensor lists, and TF1's tensor arrays, whose flow value carries the same knowledge through a loop.

use super::op::{Known, Op, Outcome, one};
use super::{Patterns, Rules};
use crate::tensor_info::{Content, List};
use crate::{Dim, TensorInfo};

pub const PATTERNS: Patterns = &[
    ("OptionalFromValue OptionalHasValue OptionalNone", "-> []"),
    ("StackV2", "-> [2]"),
    ("StackPushV2", "_ [*s] -> [*s]"),
];

pub const RULES: Rules = &[
    ("EmptyTensorList", |op| Ok(vec![declared(op, 0, 0.into()).into()])),
    ("TensorListReserve", |op| Ok(vec![declared(op, 0, op.value(1)).into()])),
    ("TensorListFromTensor", |op| Ok(vec![declared(op, 1, op.dim(0, 0)).with(row(op.info(0))).into()])),
    ("TensorListScatter TensorListScatterV2", |op| {
        Ok(vec![declared(op, 2, Dim::UNKNOWN).with(row(op.info(0))).into()])
    }),
    ("TensorListSplit", |op| Ok(vec![declared(op, 1, op.dim(2, 0)).into()])),
    ("TensorListScatterIntoExistingList", |op| {
        Ok(vec![List { length: Dim::UNKNOWN, ..list(op, 0).with(row(op.info(1))) }.into()])
    }),
    ("TensorListSetItem", |op| {
        let list = list(op, 0).with(op.info(2).like());
        Ok(vec![
            List { length: if op.flag("resize_if_index_out_of_bounds") { Dim::UNKNOWN } else { list.length }, ..list }
                .into(),
        ])
    }),
    ("TensorListPushBack", |op| {
        let list = list(op, 0).with(op.info(1).like());
        Ok(vec![List { length: list.length + 1, ..list }.into()])
    }),
    ("TensorListPopBack", |op| {
        let list = list(op, 0);
        Ok(vec![List { length: list.length - 1, ..list }.into(), element(op, 1)])
    }),
    ("TensorListResize", |op| Ok(vec![List { length: op.value(1), ..list(op, 0) }.into()])),
    ("TensorListLength", |op| Ok(vec![TensorInfo::number(list(op, 0).length)])),
    ("TensorListElementShape", |op| {
        // An open size is -1 here.
        let sizes = list(op, 0).declared.shape.known()?;
        Ok(vec![TensorInfo::vector(sizes.iter().map(|size| if size.is_known() { size.clone() } else { Dim::UNKNOWN }))])
    }),
    ("TensorListGetItem", |op| Ok(vec![element(op, 2)])),
    ("TensorListGather", |op| stacked(op.dim(1, 0), element(op, 2))),
    ("TensorListStack", |op| {
        let stated = op.int("num_elements").map_or(Dim::UNKNOWN, Dim::size);
        stacked(stated.meet(&list(op, 0).length).unwrap_or(stated), element(op, 1))
    }),
    ("TensorListConcat TensorListConcatV2", |op| Ok(concatenated(&list(op, 0)))),
    ("TensorArrayV3", |op| {
        let declared =
            TensorInfo { dtype: op.node.attrs().dtype("dtype").known()?, ..op.stated("element_shape").pop().known()? };
        let length = if op.flag("dynamic_size") { Dim::UNKNOWN } else { op.value(0) };
        // The handle knows the declared shape too, since a gradient's flow starts from a bare zero.
        let flow = TensorInfo::from(List { length, declared, written: None });
        Ok(vec![TensorInfo::of([2]).holding(flow.content.clone()), flow])
    }),
    ("TensorArrayGradV3", |op| Ok(vec![TensorInfo::of([2]).holding(op.info(0).content.clone()), list(op, 1).into()])),
    ("TensorArrayWriteV3", |op| Ok(vec![list(op, 3).with(op.info(2).like()).into()])),
    ("TensorArrayScatterV3", |op| Ok(vec![list(op, 3).with(row(op.info(2))).into()])),
    ("TensorArraySplitV3", |op| Ok(vec![list(op, 3).with(TensorInfo::UNKNOWN).into()])),
    ("TensorArrayReadV3", |op| Ok(vec![array_element(op)])),
    ("TensorArraySizeV3", |op| Ok(vec![TensorInfo::number(list(op, 1).length)])),
    ("TensorArrayGatherV3", |op| {
        let mut element = array_element(op);
        for stated in &op.stated("element_shape") {
            element.refine(stated);
        }
        stacked(op.dim(1, 0), element)
    }),
    ("TensorArrayConcatV3", |op| Ok(concatenated(&list(op, 1)))),
];

impl From<List> for TensorInfo {
    fn from(list: List) -> Self {
        TensorInfo::scalar().holding(Content::List(Box::new(list)))
    }
}

impl List {
    fn with(self, item: TensorInfo) -> Self {
        let item = for_any_element(item);
        Self { written: Some(self.written.map_or(item.clone(), |written| written.join(&item))), ..self }
    }
}

/// A size that only a run tells may differ from one element to the next.
fn for_any_element(mut info: TensorInfo) -> TensorInfo {
    for dim in info.shape.iter_mut().flatten().filter(|dim| !dim.is_known()) {
        *dim = dim.forgotten();
    }
    info
}

fn list(op: &Op, index: usize) -> List {
    match &op.info(index).content {
        Content::List(list) => List::clone(list),
        _ => List { length: Dim::UNKNOWN, declared: TensorInfo::UNKNOWN, written: Some(TensorInfo::UNKNOWN) },
    }
}

/// The shape that an operand gives to a list's elements. A scalar stands for an unknown rank.
fn element_shape(op: &Op, index: usize) -> TensorInfo {
    let dtype = op.node.attrs().dtype("element_dtype").unwrap_or_default();
    TensorInfo {
        dtype,
        ..TensorInfo::shaped(op.sizes(index).ok().filter(|_| op.shape(index).is_some_and(|dims| dims.len() == 1)))
    }
}

fn declared(op: &Op, shape_at: usize, length: Dim) -> List {
    List { length, declared: for_any_element(element_shape(op, shape_at)), written: None }
}

fn element(op: &Op, shape_at: usize) -> TensorInfo {
    let mut element = list(op, 0).element();
    element.refine(&element_shape(op, shape_at));
    element
}

fn array_element(op: &Op) -> TensorInfo {
    let mut element = list(op, 2).element();
    element.refine(&list(op, 0).declared);
    element
}

fn row(info: &TensorInfo) -> TensorInfo {
    TensorInfo::shaped(info.shape.as_ref().and_then(|dims| dims.get(1..)).map(<[_]>::to_vec))
}

fn stacked(length: Dim, element: TensorInfo) -> Outcome {
    one([vec![length], element.shape.known()?].concat())
}

/// The elements along their first axis, and the length of each.
fn concatenated(list: &List) -> Vec<TensorInfo> {
    let mut joined = list.element();
    for first in joined.shape.iter_mut().flat_map(|dims| dims.first_mut()) {
        *first = &*first * &list.length;
    }
    vec![joined, TensorInfo::of([&list.length])]
}
