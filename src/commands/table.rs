//! The command table. The TUI, the REPL, scripts, options, completion, help and the reference all come from it.

use crate::commands::command::Argument::{AnyNumber, OneOrMore, Optional, Required};
use crate::commands::command::{Command, OnTflite};
use crate::commands::job::Order;
use crate::commands::{
    advise, bisect, check, clusters, collectives, colour, compile, completers, devices, draw, export, extract, find,
    fit, fusion, gradient, help, hlo, info, inspect, kernel, navigate, profile, recompiles, run, settings, shapes,
    signature, source, stage, sweep, tflite, tune, why,
};

const PLAIN: Command = Command {
    name: "",
    aliases: &[],
    arguments: &[],
    summary: "",
    forced: None,
    order: Order::Overlapping,
    is_view: false,
    writes: false,
    complete: |_, _| Vec::new(),
    run: help::help,
    on_tflite: OnTflite::Nothing,
};

pub static COMMANDS: &[Command] = &[
    Command {
        name: "open",
        order: Order::Blocking,
        aliases: &["o", "e"],
        arguments: &[Optional("PATH")],
        summary: "Open another model, or this one again",
        complete: completers::paths,
        run: navigate::open,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "info",
        summary: "List the model's functions, inputs, outputs and variables",
        run: info::info,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "fn",
        order: Order::Blocking,
        aliases: &["f"],
        arguments: &[Optional("NAME")],
        summary: "Choose a function, or list them",
        complete: completers::functions,
        run: navigate::function,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "stage",
        order: Order::Blocking,
        aliases: &["s"],
        arguments: &[Optional("NAME|next|prev")],
        summary: "Show a stage, compiling if need be",
        complete: completers::stages,
        run: stage::stage,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "input",
        order: Order::Blocking,
        arguments: &[AnyNumber("NAME=SHAPE")],
        summary: "Give an input a shape, or cut the graph at a node",
        forced: Some("forgets the shapes that are named, or all"),
        complete: completers::inputs,
        run: settings::input,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "value",
        order: Order::Blocking,
        arguments: &[AnyNumber("NAME=VALUES")],
        summary: "Give an input a value: 4,32 or @file.npy",
        forced: Some("forgets the values that are named, or all"),
        complete: completers::inputs,
        run: settings::value,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "dim",
        order: Order::Blocking,
        arguments: &[AnyNumber("NAME=SIZE")],
        summary: "Give a named dimension a size",
        forced: Some("forgets the sizes that are named, or all"),
        complete: completers::dims,
        run: settings::dim,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "output",
        order: Order::Blocking,
        arguments: &[AnyNumber("NAME")],
        summary: "Choose what the function returns",
        forced: Some("goes back to the function's own results"),
        complete: completers::outputs,
        run: settings::output,
        ..PLAIN
    },
    Command {
        name: "grad",
        order: Order::Blocking,
        arguments: &[Optional("on|off")],
        summary: "Turn the function into its gradient, or back",
        run: gradient::grad,
        ..PLAIN
    },
    Command {
        name: "config",
        order: Order::Blocking,
        arguments: &[Required("FILE")],
        summary: "Take the inputs and outputs of main from a tfcompile config",
        complete: completers::paths,
        run: settings::config,
        ..PLAIN
    },
    Command {
        name: "shapes",
        summary: "List the shape of each tensor, and each mismatch",
        run: shapes::shapes,
        on_tflite: OnTflite::Own(tflite::shapes::shapes),
        ..PLAIN
    },
    Command {
        name: "node",
        order: Order::Blocking,
        aliases: &["n"],
        arguments: &[Required("NAME"), Optional("FUNCTION"), Optional("STAGE")],
        summary: "Go to a node or an instruction, or describe it",
        complete: completers::nodes,
        run: inspect::go_to_node,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "find",
        arguments: &[OneOrMore("TEXT")],
        summary: "Search names, ops and attributes in all functions",
        run: find::find,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "draw",
        aliases: &["d"],
        summary: "Draw the graph",
        forced: Some("draws savers and initializers too"),
        run: draw::draw,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "fold",
        arguments: &[Optional("SCOPE")],
        summary: "Fold a name scope, or in HLO a computation or `metadata`, or all",
        complete: completers::scopes,
        run: draw::fold,
        ..PLAIN
    },
    Command {
        name: "unfold",
        arguments: &[Optional("SCOPE")],
        summary: "Unfold one of those, or all",
        complete: completers::scopes,
        run: draw::unfold,
        ..PLAIN
    },
    Command {
        name: "around",
        arguments: &[Optional("NODE"), Optional("DEPTH")],
        summary: "Draw a node's neighbourhood",
        complete: completers::nodes,
        run: draw::around,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "path",
        arguments: &[Required("FROM"), Optional("TO")],
        summary: "Draw the paths between two nodes",
        complete: completers::nodes,
        run: draw::path,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "colour",
        aliases: &["color"],
        arguments: &[Optional("op|cluster|blocker|time|flops|bytes|memory")],
        summary: "Choose what paints the drawing, the HLO and the source",
        complete: |_, _| colour::names().map(Into::into).collect(),
        run: colour::colour,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "why",
        arguments: &[Required("NODE"), Optional("FUNCTION")],
        summary: "Trace a tensor's sizes to their sources, or to where they were lost",
        complete: completers::nodes,
        run: why::why,
        ..PLAIN
    },
    Command {
        name: "device",
        order: Order::Blocking,
        arguments: &[Optional("NAME")],
        summary: "Choose the device to compile for",
        forced: Some("shows a dump as it was written again"),
        complete: completers::devices,
        run: devices::device,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "run",
        summary: "Run the function or the module on the CPU, and time it",
        run: run::run,
        on_tflite: OnTflite::Own(tflite::run::run),
        ..PLAIN
    },
    Command {
        name: "compare",
        arguments: &[AnyNumber("DEVICE")],
        summary: "Compile for each device, or for the CPU, an A100 and an H100, and list the figures side by side",
        complete: completers::devices,
        run: devices::compare,
        ..PLAIN
    },
    Command {
        name: "flags",
        order: Order::Blocking,
        arguments: &[AnyNumber("--FLAG=VALUE")],
        summary: "Set what is added to XLA_FLAGS",
        forced: Some("clears the flags"),
        run: settings::flags,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "compile",
        aliases: &["c"],
        summary: "Compile the function, and show where the time went",
        forced: Some("compiles even if the cache has the result"),
        run: compile::compile,
        ..PLAIN
    },
    Command {
        name: "cancel",
        order: Order::Independent,
        summary: "Stop the running compile",
        run: compile::cancel,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "timing",
        aliases: &["t"],
        summary: "Show the last compile's passes, and all earlier compiles",
        run: compile::timing,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "signature",
        aliases: &["sig"],
        summary: "Show the cluster signature, and what forces a recompile",
        run: signature::signature,
        ..PLAIN
    },
    Command {
        name: "recompiles",
        arguments: &[Optional("FUNCTION")],
        summary: "Tell which functions of a recording or a dump compiled again, and why",
        complete: recompiles::names,
        run: recompiles::recompiles,
        ..PLAIN
    },
    Command {
        name: "sweep",
        arguments: &[OneOrMore("NAME=SIZES")],
        summary: "Compile at each size or value, such as batch=1,8,64",
        complete: completers::dims_and_inputs,
        run: sweep::sweep,
        ..PLAIN
    },
    Command {
        name: "check",
        summary: "List all that stops XLA from compiling the function",
        run: check::check,
        on_tflite: OnTflite::Own(tflite::check::check),
        ..PLAIN
    },
    Command {
        name: "clusters",
        arguments: &[Optional("MIN_SIZE")],
        summary: "List the auto-clusters, and why nodes are left out",
        run: clusters::clusters,
        ..PLAIN
    },
    Command {
        name: "pass",
        order: Order::Blocking,
        arguments: &[Optional("NAME|NUMBER|next|prev"), Optional("INSTRUCTION")],
        summary: "Show what a pass changed, or list the passes",
        complete: |_, _| vec!["next".into(), "prev".into()],
        run: hlo::passes::pass,
        ..PLAIN
    },
    Command {
        name: "outline",
        summary: "List the entry of the HLO, and the loops, branches and calls in it",
        run: hlo::outline::outline,
        ..PLAIN
    },
    Command {
        name: "kernel",
        order: Order::Blocking,
        arguments: &[Optional("INSTRUCTION"), Optional("STAGE")],
        summary: "Show an instruction's assembly or PTX, or with `llvm_ir` its LLVM IR",
        complete: completers::nodes,
        run: kernel::kernel,
        ..PLAIN
    },
    Command {
        name: "history",
        arguments: &[Required("INSTRUCTION")],
        summary: "Tell which pass made an instruction, and which changed it",
        run: hlo::passes::history,
        ..PLAIN
    },
    Command {
        name: "diff",
        arguments: &[Optional("PATH|MODULE|DEVICE|STAGE"), Optional("STAGE"), AnyNumber("--max BUDGET")],
        summary: "Compare with the last compile, or with what is named",
        forced: Some("shows all of a large change"),
        complete: completers::paths,
        run: hlo::diff::diff,
        on_tflite: OnTflite::Own(tflite::diff::diff),
        ..PLAIN
    },
    Command {
        name: "split",
        order: Order::Blocking,
        summary: "Switch diffs between unified and side by side",
        run: hlo::passes::split,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "source",
        order: Order::Blocking,
        arguments: &[Optional("FILE:LINE")],
        summary: "Show the lines of your program, each with its FLOPs and bytes in one run",
        run: source::source,
        ..PLAIN
    },
    Command {
        name: "cost",
        is_view: true,
        arguments: &[Optional("instruction|opcode|op|line"), Optional("flops|bytes")],
        summary: "List FLOPs and bytes",
        complete: |_, _| hlo::cost::GROUPINGS.into_iter().chain(hlo::cost::ORDERS).map(Into::into).collect(),
        run: hlo::cost::cost,
        on_tflite: OnTflite::Own(tflite::cost::cost),
        ..PLAIN
    },
    Command {
        name: "memory",
        is_view: true,
        arguments: &[Optional("buffer|line"), Optional("STEP")],
        complete: |_, _| vec!["buffer".into(), "line".into()],
        summary: "Plot live memory, and list what is alive at its peak or at a step",
        run: hlo::memory::memory,
        on_tflite: OnTflite::Own(tflite::memory::memory),
        ..PLAIN
    },
    Command {
        name: "profile",
        summary: "Run the function on the CPU and time each instruction, or show the times of a profile",
        run: profile::profile,
        on_tflite: OnTflite::Own(tflite::profile::profile),
        ..PLAIN
    },
    Command {
        name: "time",
        is_view: true,
        arguments: &[Optional("instruction|opcode|op|line|layer"), Optional("time|flops|bytes")],
        summary: "List the times that are known: measured, or a card's roofline",
        complete: |_, _| {
            hlo::cost::GROUPINGS
                .into_iter()
                .chain([profile::table::LAYER])
                .chain(profile::table::ORDERS)
                .map(Into::into)
                .collect()
        },
        run: profile::time,
        on_tflite: OnTflite::Own(tflite::profile::time),
        ..PLAIN
    },
    Command {
        name: "collectives",
        is_view: true,
        summary: "List what the devices send each other, and whether compute overlaps it",
        run: collectives::collectives,
        ..PLAIN
    },
    Command {
        name: "fusion",
        arguments: &[Optional("INSTRUCTION")],
        summary: "Give XLA's own reasons for what it did not fuse on a card",
        complete: completers::nodes,
        run: fusion::fusion,
        ..PLAIN
    },
    Command {
        name: "quantization",
        summary: "Show a TensorFlow Lite model's bytes by type, and its islands of float ops",
        is_view: true,
        run: tflite::quantization::without_tflite,
        on_tflite: OnTflite::Own(tflite::quantization::quantization),
        ..PLAIN
    },
    Command {
        name: "quantize",
        order: Order::Blocking,
        arguments: &[Optional("none|dynamic|float16|int8")],
        summary: "Choose how the stage tflite is quantized; int8 runs the model, to calibrate it",
        complete: tflite::convert::quantizations,
        run: tflite::convert::quantize,
        ..PLAIN
    },
    Command {
        name: "convert",
        writes: true,
        arguments: &[Required("FILE")],
        summary: "Write the function as TensorFlow Lite, and run both to compare them",
        forced: Some("replaces the file"),
        complete: completers::paths,
        run: tflite::convert::convert,
        ..PLAIN
    },
    Command {
        name: "advise",
        is_view: true,
        aliases: &["overview"],
        summary: "Rank what is worth acting on, each with its cost, its line and a next step",
        run: advise::advise,
        ..PLAIN
    },
    Command {
        name: "fit",
        arguments: &[Required("DIM"), Optional("MEMORY")],
        summary: "Find the largest batch, or other dimension, that fits a card or a given size",
        run: fit::fit,
        ..PLAIN
    },
    Command {
        name: "bisect",
        arguments: &[Optional("TOLERANCE")],
        summary: "Run the program, and find the first of XLA's passes that changes its results",
        run: bisect::bisect,
        ..PLAIN
    },
    Command {
        name: "tune",
        arguments: &[AnyNumber("FLAGS")],
        summary: "Run the program under several of XLA's CPU flags, and name the fastest",
        run: tune::tune,
        ..PLAIN
    },
    Command {
        name: "extract",
        writes: true,
        arguments: &[Required("INSTRUCTION"), Required("DIR"), AnyNumber("OPTION")],
        summary: "Write one instruction as a module that stands alone",
        run: extract::extract,
        ..PLAIN
    },
    Command {
        name: "export",
        writes: true,
        aliases: &["w"],
        arguments: &[Required("FILE"), Optional("STAGE|baseline")],
        summary: "Write a stage, its .svg, .png or .pdf, or to FOLDER/ the whole dump",
        forced: Some("replaces a file that exists"),
        complete: completers::paths,
        run: export::export,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "watch",
        order: Order::Blocking,
        arguments: &[Optional("on|off")],
        summary: "Reload, or run the program again, whenever it is saved",
        complete: |_, _| vec!["on".into(), "off".into()],
        run: navigate::watch,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "rerun",
        order: Order::Independent,
        summary: "Run the program after `--` again",
        run: navigate::rerun,
        ..PLAIN
    },
    Command {
        name: "help",
        aliases: &["h", "?"],
        arguments: &[Optional("COMMAND")],
        summary: "List the commands, or explain one",
        complete: |_, _| COMMANDS.iter().map(|command| command.name.into()).collect(),
        run: help::help,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
    Command {
        name: "quit",
        aliases: &["q", "exit"],
        summary: "Leave tfx",
        forced: Some("does not wait for a file that is being written"),
        run: navigate::quit,
        on_tflite: OnTflite::Same,
        ..PLAIN
    },
];
