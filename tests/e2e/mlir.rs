//! The stages in MLIR, and how the selection passes through them.

use crate::support::pty::Pty;
use crate::support::{Home, sample};

fn is_on(tab: &'static str, text: &'static str) -> impl Fn(&str) -> bool {
    move |screen| screen.contains(tab) && screen.lines().any(|line| line.contains('▶') && line.contains(text))
}

#[test]
fn a_node_leads_to_its_ops_and_its_instruction_and_back() {
    let mut pty = Pty::start(&Home::new(), (120, 24), &["explore", &sample("loop")]);
    pty.sees("[graph]").send(":node scan/while/Tanh\r:stage tf_mlir\r").until(is_on("[tf_mlir]", "\"tf.Tanh\""));
    assert!(!pty.whole_screen().contains("loc("));
    pty.send("]").until(is_on("[stablehlo]", "stablehlo.tanh"));
    pty.send("k").until(is_on("[stablehlo]", "stablehlo.add"));
    pty.send("]").until(is_on("[hlo]", "f32[1,8] add("));
    pty.send("/ dot(\r").until(is_on("[hlo]", " dot("));
    pty.send("[").until(is_on("[stablehlo]", "stablehlo.dot"));
    pty.send("[").until(is_on("[tf_mlir]", "\"tf.MatMul\""));
    pty.send("/tf.ZerosLike\r").until(is_on("[tf_mlir]", "\"tf.ZerosLike\""));
    pty.send("M").until(|screen| screen.contains("loc(") && is_on("[tf_mlir]", "\"tf.ZerosLike\"")(screen));
    pty.send(":stage graph\rv").until(is_on("[graph]", "zeros_like = ")).send("q").exits(0);
}

#[test]
fn ops_of_one_name_each_lead_to_their_own_instruction() {
    let home = Home::with_plugins();
    let negate = |from: u8| format!("  %{} = stablehlo.negate %{from} : tensor<4xf32> loc(#loc1)\n", from + 1);
    let body: String = (0..3).map(negate).collect();
    let head = "func.func @main(%0: tensor<4xf32>) -> tensor<4xf32> {";
    home.write("m.mlir", format!("{head}\n{body}  return %3 : tensor<4xf32>\n}}\n#loc1 = loc(\"jit(f)/neg\")\n"));
    let mut pty = Pty::start(&home, (80, 24), &["explore", "m.mlir"]);
    pty.sees("stablehlo.negate").send("jjj").until(is_on("[stablehlo]", "%3 = "));
    pty.send("]").until(is_on("[hlo]", "ROOT")).send("kk").until(is_on("[hlo]", "negate(%Arg_0"));
    pty.send("[").until(is_on("[stablehlo]", "%1 = ")).send("q").exits(0);
}
