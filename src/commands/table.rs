//! The command table. The TUI, the REPL, scripts, options, completion, help and the reference all come from it.

use super::{
    Command, Needs, check, clusters, compile, complete, devices, draw, export, find, help, hlo, info, inspect,
    navigate, run, settings, shapes, signature, why,
};

const PLAIN: Command = Command {
    name: "",
    aliases: &[],
    usage: "",
    summary: "",
    forced: None,
    needs: Needs::Nothing,
    complete: |_, _| Vec::new(),
    run: help::help,
};

pub const COMMANDS: &[Command] = &[
    Command {
        name: "open",
        aliases: &["o", "e"],
        usage: "[PATH]",
        summary: "Open another model, or this one again",
        complete: complete::paths,
        run: navigate::open,
        ..PLAIN
    },
    Command {
        name: "info",
        summary: "List the model's functions, inputs, outputs and variables",
        run: info::info,
        ..PLAIN
    },
    Command {
        name: "fn",
        aliases: &["f"],
        usage: "[NAME]",
        summary: "Choose a function, or list them",
        complete: complete::functions,
        run: navigate::function,
        ..PLAIN
    },
    Command {
        name: "stage",
        aliases: &["s"],
        usage: "[NAME|next|prev]",
        summary: "Show a stage, compiling if need be",
        complete: complete::stages,
        run: navigate::stage,
        ..PLAIN
    },
    Command {
        name: "input",
        needs: Needs::Model,
        usage: "[NAME=SHAPE]...",
        summary: "Give an input a shape, or cut the graph at a node",
        forced: Some("forgets the shapes that are named, or all"),
        complete: complete::inputs,
        run: settings::input,
        ..PLAIN
    },
    Command {
        name: "value",
        needs: Needs::Model,
        usage: "[NAME=VALUES]...",
        summary: "Give an input a value: 4,32 or @file.npy",
        forced: Some("forgets the values that are named, or all"),
        complete: complete::inputs,
        run: settings::value,
        ..PLAIN
    },
    Command {
        name: "dim",
        needs: Needs::Model,
        usage: "[NAME=SIZE]...",
        summary: "Give a named dimension a size",
        forced: Some("forgets the sizes that are named, or all"),
        complete: complete::dims,
        run: settings::dim,
        ..PLAIN
    },
    Command {
        name: "output",
        needs: Needs::Model,
        usage: "[NAME]...",
        summary: "Choose what the function returns",
        forced: Some("goes back to the function's own results"),
        complete: complete::outputs,
        run: settings::output,
        ..PLAIN
    },
    Command {
        name: "config",
        needs: Needs::Model,
        usage: "FILE",
        summary: "Take the inputs and outputs of main from a tfcompile config",
        complete: complete::paths,
        run: settings::config,
        ..PLAIN
    },
    Command {
        name: "shapes",
        needs: Needs::Model,
        summary: "List the shape of each tensor, and each mismatch",
        run: shapes::shapes,
        ..PLAIN
    },
    Command {
        name: "node",
        aliases: &["n"],
        usage: "NAME [FUNCTION] [STAGE]",
        summary: "Go to a node or an instruction, or describe it",
        complete: complete::nodes,
        run: inspect::go_to_node,
        ..PLAIN
    },
    Command {
        name: "find",
        usage: "TEXT...",
        summary: "Search names, ops and attributes in all functions",
        run: find::find,
        ..PLAIN
    },
    Command {
        name: "draw",
        needs: Needs::Subject,
        aliases: &["d"],
        summary: "Draw the graph",
        forced: Some("draws savers and initializers too"),
        run: draw::draw,
        ..PLAIN
    },
    Command {
        name: "fold",
        needs: Needs::Subject,
        usage: "[SCOPE]",
        summary: "Fold a name scope, or in HLO a computation or `metadata`, or all",
        complete: complete::scopes,
        run: draw::fold,
        ..PLAIN
    },
    Command {
        name: "unfold",
        needs: Needs::Subject,
        usage: "[SCOPE]",
        summary: "Unfold one of those, or all",
        complete: complete::scopes,
        run: draw::unfold,
        ..PLAIN
    },
    Command {
        name: "around",
        needs: Needs::Subject,
        usage: "[NODE] [DEPTH]",
        summary: "Draw a node's neighbourhood",
        complete: complete::nodes,
        run: draw::around,
        ..PLAIN
    },
    Command {
        name: "path",
        needs: Needs::Subject,
        usage: "FROM [TO]",
        summary: "Draw the paths between two nodes",
        complete: complete::nodes,
        run: draw::path,
        ..PLAIN
    },
    Command {
        name: "colour",
        aliases: &["color"],
        usage: "[op|cluster|blocker]",
        summary: "Choose what the drawing's colours show",
        complete: |_, _| ["op", "cluster", "blocker"].map(Into::into).into(),
        run: draw::colour,
        ..PLAIN
    },
    Command {
        name: "why",
        needs: Needs::Model,
        usage: "NODE [FUNCTION]",
        summary: "Trace a tensor's sizes to their sources, or to where they were lost",
        complete: complete::nodes,
        run: why::why,
        ..PLAIN
    },
    Command {
        name: "device",
        usage: "[NAME]",
        summary: "Choose the device to compile for",
        forced: Some("shows a dump as it was written again"),
        complete: |_, _| tfx_compile::Device::names().map(Into::into).collect(),
        run: devices::device,
        ..PLAIN
    },
    Command {
        name: "run",
        needs: Needs::Model,
        summary: "Run the function on the CPU, and time it beside plain TensorFlow",
        run: run::run,
        ..PLAIN
    },
    Command {
        name: "compare",
        usage: "[DEVICE]...",
        summary: "Compile for each device, and list the figures side by side",
        complete: |_, _| tfx_compile::Device::names().map(Into::into).collect(),
        run: devices::compare,
        ..PLAIN
    },
    Command {
        name: "flags",
        usage: "[--FLAG=VALUE]...",
        summary: "Set what is added to XLA_FLAGS",
        forced: Some("clears the flags"),
        run: settings::flags,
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
    Command { name: "cancel", summary: "Stop the running compile", run: compile::cancel, ..PLAIN },
    Command {
        name: "timing",
        aliases: &["t"],
        summary: "Show the last compile's passes, and all earlier compiles",
        run: compile::timing,
        ..PLAIN
    },
    Command {
        name: "signature",
        needs: Needs::Model,
        aliases: &["sig"],
        summary: "Show the cluster signature, and what forces a recompile",
        run: signature::signature,
        ..PLAIN
    },
    Command {
        name: "sweep",
        needs: Needs::Model,
        usage: "NAME=SIZES...",
        summary: "Compile at each size, such as batch=1,8,64",
        complete: complete::dims,
        run: signature::sweep,
        ..PLAIN
    },
    Command {
        name: "check",
        needs: Needs::Model,
        summary: "List all that stops XLA from compiling the function",
        run: check::check,
        ..PLAIN
    },
    Command {
        name: "clusters",
        needs: Needs::Model,
        usage: "[MIN_SIZE]",
        summary: "List the auto-clusters, and why nodes are left out",
        run: clusters::clusters,
        ..PLAIN
    },
    Command {
        name: "pass",
        usage: "[NAME|NUMBER|next|prev] [INSTRUCTION]",
        summary: "Show what a pass changed, or list the passes",
        complete: |_, _| vec!["next".into(), "prev".into()],
        run: hlo::passes::pass,
        ..PLAIN
    },
    Command {
        name: "history",
        usage: "INSTRUCTION",
        summary: "Tell which pass made an instruction, and which changed it",
        run: hlo::passes::history,
        ..PLAIN
    },
    Command {
        name: "diff",
        usage: "[PATH|MODULE|DEVICE|STAGE] [STAGE]",
        summary: "Compare with the last compile, or with what is named",
        complete: complete::paths,
        run: hlo::diff::diff,
        ..PLAIN
    },
    Command {
        name: "split",
        summary: "Switch diffs between unified and side by side",
        run: hlo::passes::split,
        ..PLAIN
    },
    Command {
        name: "cost",
        usage: "[instruction|opcode|op|line] [flops|bytes]",
        summary: "List FLOPs and bytes",
        complete: |_, _| hlo::cost::WORDS.map(Into::into).into(),
        run: hlo::cost::cost,
        ..PLAIN
    },
    Command {
        name: "memory",
        summary: "Plot live memory, and list what is alive at its peak",
        run: hlo::memory::memory,
        ..PLAIN
    },
    Command {
        name: "export",
        aliases: &["w"],
        usage: "FILE [STAGE]",
        summary: "Write a stage, its .svg, .png or .pdf, or to FOLDER/ the whole dump",
        forced: Some("replaces a file that exists"),
        complete: complete::paths,
        run: export::export,
        ..PLAIN
    },
    Command {
        name: "watch",
        usage: "[on|off]",
        summary: "Reload whenever the model is saved",
        complete: |_, _| vec!["on".into(), "off".into()],
        run: navigate::watch,
        ..PLAIN
    },
    Command {
        name: "help",
        aliases: &["h", "?"],
        usage: "[COMMAND]",
        summary: "List the commands, or explain one",
        complete: complete::commands,
        run: help::help,
        ..PLAIN
    },
    Command {
        name: "quit",
        aliases: &["q", "exit"],
        summary: "Leave tfx",
        forced: Some("does the same"),
        run: navigate::quit,
        ..PLAIN
    },
];
