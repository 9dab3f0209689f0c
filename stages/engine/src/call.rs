//! A function with its arguments in a context, and the ops that compile or run it.

use std::ffi::{CStr, CString};

use tfx_proto::tensorflow::DataType;
use tfx_proto::worker::{Argument, Compile};

use crate::eager::{Attr, Context, Handle};

pub struct Call<'c> {
    context: &'c Context,
    request: &'c Compile,
    inputs: Vec<Handle<'c>>,
    dtypes: Vec<i32>,
}

impl<'c> Call<'c> {
    pub fn new(context: &'c Context, request: &'c Compile) -> Result<Self, String> {
        context.add_functions(&request.functions)?;
        let inputs = request.arguments.iter().enumerate().map(|(index, argument)| match argument.is_variable {
            true => variable(context, index, argument),
            false => context.tensor(argument),
        });
        let dtype =
            |argument: &Argument| if argument.is_variable { DataType::DtResource.into() } else { argument.dtype };
        let dtypes = request.arguments.iter().map(dtype).collect();
        Ok(Self { context, request, inputs: inputs.collect::<Result<_, _>>()?, dtypes })
    }

    /// Takes the functions out of the request, so that their weights are freed once TensorFlow has its own copy.
    pub fn taking_functions(context: &'c Context, request: &'c mut Compile) -> Result<Self, String> {
        context.add_functions(&std::mem::take(&mut request.functions))?;
        Self::new(context, request)
    }

    /// With an op that cannot run the function, and that aliases nothing.
    pub fn compile(&self) -> Result<(), String> {
        let more = [(c"must_compile", Attr::Bool(true)), (c"_XlaHasReferenceVars", Attr::Bool(false))];
        self.execute(c"_XlaCompile", self.launch_attrs()?.into_iter().chain(more), 2).map(drop)
    }

    /// Compiles the function, and runs it.
    pub fn with_xla(&self) -> Result<Vec<Handle<'c>>, String> {
        if self.request.as_call {
            return self.partitioned_call((c"_XlaMustCompile", Attr::Bool(true)));
        }
        let results = &self.request.results;
        let attrs = self.launch_attrs()?.into_iter().chain([(c"Tresults", Attr::Types(results))]);
        self.execute(c"XlaLaunch", attrs, results.len())
    }

    /// Runs the function. `config` is a serialized `ConfigProto`, for Grappler.
    pub fn without_xla(&self, config: &[u8]) -> Result<Vec<Handle<'c>>, String> {
        self.partitioned_call((c"config_proto", Attr::Text(config)))
    }

    /// Runs the function as Python does. No op waits for it, which the profiler would see at work all along.
    pub fn by_name(&self) -> Result<Vec<Handle<'c>>, String> {
        self.by_name_with(&[], self.request.results.len())
    }

    /// The same with a serialized `ConfigProto`, and with room for this many results.
    pub fn by_name_with(&self, config: &[u8], results: usize) -> Result<Vec<Handle<'c>>, String> {
        let name = CString::new(self.request.entry.as_str()).map_err(|error| error.to_string())?;
        // Without a config, Grappler is skipped.
        self.execute(&name, [(c"config_proto", Attr::Text(config))], results)
    }

    /// What each variable holds now.
    pub fn variables(&self) -> Result<Vec<Argument>, String> {
        let variables = self.request.arguments.iter().zip(&self.inputs).filter(|(argument, _)| argument.is_variable);
        let each = variables.map(|(argument, handle)| {
            let [value] =
                self.context.execute(c"ReadVariableOp", &[(c"dtype", Attr::Type(argument.dtype))], &[handle])?;
            value.read()
        });
        each.collect()
    }

    fn partitioned_call(&self, how: (&CStr, Attr)) -> Result<Vec<Handle<'c>>, String> {
        let Compile { entry, results, .. } = self.request;
        let attrs =
            [(c"Tin", Attr::Types(&self.dtypes)), (c"Tout", Attr::Types(results)), (c"f", Attr::Function(entry)), how];
        self.execute(c"StatefulPartitionedCall", attrs, results.len())
    }

    fn launch_attrs(&self) -> Result<[(&'static CStr, Attr<'_>); 4], String> {
        let tensors = self.request.arguments.iter().take_while(|argument| !argument.is_variable).count();
        let (constants, parameters) = self.dtypes[..tensors]
            .split_at_checked(self.request.constants as usize)
            .ok_or("the arguments are out of order")?;
        Ok([
            (c"Tconstants", Attr::Types(constants)),
            (c"Targs", Attr::Types(parameters)),
            (c"Nresources", Attr::Int((self.dtypes.len() - tensors) as i64)),
            (c"function", Attr::Function(&self.request.entry)),
        ])
    }

    fn execute<'a>(
        &self,
        op: &CStr,
        attrs: impl IntoIterator<Item = (&'a CStr, Attr<'a>)>,
        results: usize,
    ) -> Result<Vec<Handle<'c>>, String> {
        self.context.execute_for(op, &Vec::from_iter(attrs), &Vec::from_iter(&self.inputs), results)
    }
}

fn variable<'c>(context: &'c Context, index: usize, argument: &Argument) -> Result<Handle<'c>, String> {
    let name = format!("variable_{index}");
    let attrs = [
        (c"dtype", Attr::Type(argument.dtype)),
        (c"shape", Attr::Shape(&argument.dims)),
        (c"shared_name", Attr::Text(name.as_bytes())),
    ];
    let [handle] = context.execute(c"VarHandleOp", &attrs, &[])?;
    let value = context.tensor(argument)?;
    context.execute::<0>(c"AssignVariableOp", &[(c"dtype", Attr::Type(argument.dtype))], &[&handle, &value])?;
    Ok(handle)
}
