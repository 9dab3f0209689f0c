//! The nodes that run other functions: calls, branches and loops.

use itertools::Itertools;
use tfx_model::{DType, Tensor};
use tfx_proto::MAX_DEPTH;

use crate::TensorInfo;
use crate::rules::{Op, Outcome, Stop};
use crate::trace::{Cause, Place};
use crate::walk::{Call, Frame, MAX_TURNS, Walker, identity};

impl Walker<'_> {
    /// `None` if the node is none of these. The frames that it runs join `calls`.
    pub fn enter(&mut self, caller: &Frame, op: &Op, calls: &mut Vec<Call>) -> Option<(Outcome, Cause)> {
        let attrs = op.node.attrs();
        let named = |attr| attrs.function(attr).map_or("", |function| function.name.as_str());
        let inputs = || op.inputs.iter().copied().cloned().collect_vec();
        let mut results = match op.node.op().trim_start_matches("Stateless").trim_start_matches("Xla") {
            "PartitionedCall" | "StatefulPartitionedCall" => self.call(op, named("f"), inputs(), calls),
            "If" => {
                let is_scalar = op.shape(0).is_some_and(<[_]>::is_empty);
                let taken = op.value(0).number().filter(|_| is_scalar).map(|truth| usize::from(truth == 0));
                self.branch(op, &[named("then_branch"), named("else_branch")], taken, calls)
            }
            "Case" => {
                let names = attrs.list("branches")?.func.iter().map(|function| function.name.as_str()).collect_vec();
                let last = names.len().checked_sub(1)?;
                let taken = op.value(0).number().map(|index| usize::try_from(index).unwrap_or(last).min(last));
                self.branch(op, &names, taken, calls)
            }
            "While" => self.repeat(caller, op, [named("cond"), named("body")], calls),
            _ if op.node.registered.is_none() => Some(self.call(op, op.node.op(), inputs(), calls)?),
            _ => return None,
        };
        let cause = match results {
            Some(_) => Cause::Varies,
            None if self.stack.len() > MAX_DEPTH => Cause::TooDeep,
            None => Cause::NoRule,
        };
        let results = results.get_or_insert_default();
        results.resize(op.node.outputs.len(), TensorInfo::UNKNOWN);
        for (result, shape) in results.iter_mut().zip(attrs.shapes("output_shapes").unwrap_or_default()) {
            result.refine(&TensorInfo::stated(DType::UNKNOWN, &shape));
        }
        Some((Ok::<_, Stop>(std::mem::take(results)), cause))
    }

    fn call(
        &mut self,
        op: &Op,
        name: &str,
        arguments: Vec<TensorInfo>,
        calls: &mut Vec<Call>,
    ) -> Option<Vec<TensorInfo>> {
        let index = self.model.library_index(name)?;
        let callee = &self.model.functions[index];
        if self.stack.contains(&index) || callee.inputs.len() != arguments.len() || !callee.dangling.is_empty() {
            return None;
        }
        if self.stack.len() > MAX_DEPTH {
            self.gave_up = true;
            return None;
        }
        let (frame, results) = self.run(index, identity((op.call, op.id, calls.len())), arguments);
        calls.push(Call { frame, is_taken: true });
        Some(results)
    }

    fn branch(
        &mut self,
        op: &Op,
        names: &[&str],
        taken: Option<usize>,
        calls: &mut Vec<Call>,
    ) -> Option<Vec<TensorInfo>> {
        let mut results = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let outcome = self.call(op, name, op.inputs.iter().skip(1).copied().cloned().collect(), calls);
            match calls.last_mut() {
                _ if taken.is_none_or(|taken| taken == index) => results.push(outcome?),
                Some(call) if outcome.is_some() => call.is_taken = false,
                _ => {}
            }
        }
        results.into_iter().reduce(|these, those| these.iter().zip(&those).map(|(a, b)| a.join(b)).collect())
    }

    /// Runs the body until what goes in also covers what comes out.
    fn repeat(
        &mut self,
        caller: &Frame,
        op: &Op,
        [cond, body]: [&str; 2],
        calls: &mut Vec<Call>,
    ) -> Option<Vec<TensorInfo>> {
        let mut state = op.inputs.iter().copied().cloned().collect_vec();
        for turn in 1..=MAX_TURNS {
            calls.clear();
            if turn == MAX_TURNS {
                state.fill(TensorInfo::UNKNOWN);
            }
            let results = self.call(op, body, state.clone(), calls).filter(|results| results.len() == state.len())?;
            let mut is_settled = true;
            for (port, (held, result)) in state.iter_mut().zip(results).enumerate() {
                let mut joined = held.join(&result);
                let place = Place { function: caller.function, tensor: Tensor { node: op.id, port } };
                self.settle(&mut joined, place, op.call, Cause::Varies);
                if joined != *held {
                    *held = joined;
                    is_settled = false;
                }
            }
            if is_settled {
                break;
            }
        }
        self.call(op, cond, state.clone(), calls);
        Some(state)
    }
}
