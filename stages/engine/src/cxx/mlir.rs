//! Reads StableHLO in any form or makes it from HLO, fixes its symbolic shapes, and prints it.

use std::ffi::c_int;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::thread;

use super::{Object, Owned, Pointer, View, checked, exports, message, owned};
use crate::api::Api;

exports! {
    struct Mlir {
        fn new_context(Pointer, c_int) = "_ZN4mlir11MLIRContextC1ENS0_9ThreadingE";
        fn end_context(Pointer) = "_ZN4mlir11MLIRContextD1Ev";
        fn parse(Pointer, View, Pointer) = "_ZN3xla21ParseMlirModuleStringESt17basic_string_viewIcSt11char_traitsIcEERN4mlir11MLIRContextE";
        fn erase(Pointer) = "_ZN4mlir9Operation5eraseEv";
        fn new_flags(Pointer) = "_ZN4mlir15OpPrintingFlagsC1Ev";
        fn show_locations(Pointer, bool, bool) -> Pointer = "_ZN4mlir15OpPrintingFlags15enableDebugInfoEbb";
        fn new_stream(Pointer, c_int, bool, bool, c_int) = "_ZN4llvm14raw_fd_ostreamC1EibbNS_11raw_ostream11OStreamKindE";
        fn end_stream(Pointer) = "_ZN4llvm14raw_fd_ostreamD1Ev";
        fn print(Pointer, Pointer, Pointer) = "_ZN4mlir9Operation5printERN4llvm11raw_ostreamERKNS_15OpPrintingFlagsE";
    }
}

exports! {
    struct Refiner {
        fn refine(Pointer, Pointer, bool) = "_ZN3xla23RefinePolymorphicShapesEN4mlir8ModuleOpEb";
        fn ensure_static(Pointer, Pointer) = "_ZN3xla20ValidateStaticShapesEN4mlir8ModuleOpE";
    }
}

exports! {
    struct Converter {
        fn new_proto(Pointer, Pointer) = "_ZN3xla14HloModuleProtoC1EPN6google8protobuf5ArenaE";
        fn end_proto(Pointer) = "_ZN3xla14HloModuleProtoD1Ev";
        fn convert(Pointer, Pointer, Pointer) = "_ZN3xla21ConvertHloToStablehloERN4mlir11MLIRContextEPKNS_14HloModuleProtoE";
    }
}

/// `mlir::MLIRContext::Threading::DISABLED`.
const ONE_THREAD: c_int = 0;

pub struct Module<'a> {
    api: &'a Api,
    mlir: Mlir,
    /// Comes before its context, so that it is dropped first.
    operation: Owned,
    _context: Object,
}

impl<'a> Module<'a> {
    /// From text or bytecode.
    pub fn parse(api: &'a Api, source: &[u8]) -> Result<Self, String> {
        // MLIR's lexer reads on to a zero.
        let ended = [source, &[0]].concat();
        let view = View::of(&ended[..source.len()]);
        // SAFETY: the parser gives such a result, and copies what it keeps of the source.
        unsafe { Self::new(api, |mlir, result, context| (mlir.parse)(result, view, context)) }
    }

    /// From a serialized `HloModuleProto`.
    pub fn from_hlo(api: &'a Api, module: &[u8]) -> Result<Self, String> {
        let xla = Converter::bind(api)?;
        // SAFETY: the proto is in no arena, goes with its destructor, and outlives the call, which gives such a result.
        unsafe {
            let proto = Object::new(Some(xla.end_proto), |room| (xla.new_proto)(room, std::ptr::null_mut()));
            message::read(api, proto.pointer(), module)?;
            Self::new(api, |_, result, context| (xla.convert)(result, context, proto.pointer()))
        }
    }

    /// `make` gets room for its result, and a new context.
    ///
    /// # Safety
    ///
    /// `make` leaves there a `StatusOr` of an `OwningOpRef` to a module of that context.
    unsafe fn new(api: &'a Api, make: impl FnOnce(&Mlir, Pointer, Pointer)) -> Result<Self, String> {
        let mlir = Mlir::bind(api)?;
        // SAFETY: the context goes with its destructor and outlives the module, which is one pointer that `erase` frees.
        unsafe {
            let context = Object::new(Some(mlir.end_context), |room| (mlir.new_context)(room, ONE_THREAD));
            let operation = owned(api, mlir.erase, |result| make(&mlir, result, context.pointer()))?;
            Ok(Self { operation, api, mlir, _context: context })
        }
    }

    /// Carries the sizes of `main`'s arguments through the module, and checks its constraints, as JAX does for a call.
    pub fn refine(self) -> Result<Self, String> {
        let xla = Refiner::bind(self.api)?;
        // SAFETY: both return a status, and take a `ModuleOp`, which is the pointer to a live operation.
        unsafe {
            checked(self.api, |status| (xla.refine)(status, self.operation.0, true))?;
            checked(self.api, |status| (xla.ensure_static)(status, self.operation.0))?;
        }
        Ok(self)
    }

    /// With its source locations.
    pub fn text(&self) -> Result<Vec<u8>, String> {
        let mlir = &self.mlir;
        let (mut reader, writer) = io::pipe().map_err(|error| error.to_string())?;
        let reading = thread::spawn(move || {
            let mut text = Vec::new();
            reader.read_to_end(&mut text).map(|_| text)
        });
        // SAFETY: the flags need no destructor. The stream does not own the pipe, and is flushed by its destructor
        // while that is open.
        unsafe {
            let flags = Object::new(None, |room| (mlir.new_flags)(room));
            (mlir.show_locations)(flags.pointer(), true, false);
            let open = |room| (mlir.new_stream)(room, writer.as_raw_fd(), false, false, 0);
            let stream = Object::new(Some(mlir.end_stream), open);
            (mlir.print)(self.operation.0, stream.pointer(), flags.pointer());
        }
        drop(writer);
        reading.join().ok().and_then(Result::ok).ok_or_else(|| "the module's text was lost".into())
    }
}
