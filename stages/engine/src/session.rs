//! TensorFlow's graph sessions, which tfx only ever sets up, for what their passes dump.

use std::ffi::{CString, c_int};
use std::ptr;

use prost::Message;
use tfx_proto::tensorflow::attr_value::Value;
use tfx_proto::tensorflow::{AttrValue, DataType, GraphDef, NodeDef};
use tfx_proto::worker::{Argument, DryRun, TRIPWIRE};

use crate::api::{self, Api};
use crate::zeros::Tensor;

pub struct Session {
    api: &'static Api,
    raw: *mut api::Session,
}

impl Session {
    pub fn new(api: &'static Api) -> Result<Self, String> {
        // SAFETY: the options live across the call that reads them.
        let raw = api.checked(|status| unsafe {
            let options = (api.TF_NewSessionOptions)();
            let raw = (api.TF_NewDeprecatedSession)(options, status);
            (api.TF_DeleteSessionOptions)(options);
            raw
        })?;
        Ok(Self { api, raw })
    }

    /// Runs the passes that come before placement, and places the graph.
    pub fn extend(&self, graph: &[u8]) -> Result<(), String> {
        // SAFETY: the session is live, and the bytes are parsed during the call.
        self.api.checked(|status| unsafe {
            (self.api.TF_ExtendGraph)(self.raw, graph.as_ptr().cast(), graph.len(), status)
        })
    }

    /// Gives the error that stops the run. A session checks its feeds' types after all its passes and before any op,
    /// so one more placeholder is fed the wrong type. `TF_PRunSetup` would not do: it starts each op that needs no feed,
    /// and its feeds can be dead, which changes the clusters.
    pub fn dry_run(&self, request: &DryRun) -> Result<(), String> {
        let attr = [("dtype".into(), AttrValue { value: Some(Value::Type(DataType::DtBool.into())) })].into();
        let tripwire = NodeDef { name: TRIPWIRE.into(), op: "Placeholder".into(), attr, ..NodeDef::default() };
        // Grappler passes over a graph of under four nodes, which a signature is once its savers are cut away.
        let padding = (0..4).map(|index| NodeDef {
            name: format!("{TRIPWIRE}_{index}"),
            op: "NoOp".into(),
            ..NodeDef::default()
        });
        let node = padding.chain([tripwire]).collect();
        // To append a message is to merge it.
        self.extend(&[&request.graph[..], &GraphDef { node, ..GraphDef::default() }.encode_to_vec()].concat())?;
        let float =
            Tensor::new(self.api, &Argument { dtype: DataType::DtFloat.into(), bytes: 4, ..Argument::default() })?;

        let feeds = [&request.feeds[..], &[TRIPWIRE.into()]].concat();
        let names = [&feeds, &request.fetches, &request.targets]
            .map(|names| names.iter().flat_map(|name| CString::new(name.as_str())).collect::<Vec<_>>());
        let [feeds, fetches, targets] =
            names.each_ref().map(|names| names.iter().map(|name| name.as_ptr()).collect::<Vec<_>>());
        let inputs = vec![float.raw(); feeds.len()];
        let mut outputs = vec![ptr::null_mut(); fetches.len()];
        // SAFETY: each array goes with its length, and all outlive the call, which only borrows the inputs.
        self.api.checked(|status| unsafe {
            (self.api.TF_Run)(
                self.raw,
                ptr::null(),
                feeds.as_ptr(),
                inputs.as_ptr(),
                feeds.len() as c_int,
                fetches.as_ptr(),
                outputs.as_mut_ptr(),
                fetches.len() as c_int,
                targets.as_ptr(),
                targets.len() as c_int,
                ptr::null_mut(),
                status,
            )
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: this is the session's one owner.
        let _ = self.api.checked(|status| unsafe { (self.api.TF_DeleteDeprecatedSession)(self.raw, status) });
    }
}
