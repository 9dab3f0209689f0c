//! Views, painting and the compact form of HLO, in the terminal UI.

use crate::support::pty::{Pty, cursor_line};
use crate::support::{Home, sample};

/// Negation `nK` has K elements, and the copy moves the most bytes with no arithmetic.
fn negations(count: usize) -> String {
    let each = (1..=count).map(|size| {
        format!("  p{size} = f32[{size}] parameter({size})\n  n{size} = f32[{size}]{{0}} negate(p{size})\n")
    });
    let body: String = each.collect();
    format!(
        "HloModule m, is_scheduled=true\nENTRY e {{\n  p0 = f32[1111,2222,3333,44,55]{{4,3,2,1,0}} parameter(0)\n{body}  ROOT moved = f32[1111,2222,3333,44,55]{{4,3,2,1,0}} copy(p0)\n}}\n"
    )
}

#[test]
fn cost_is_a_view_that_scrolls_sorts_leads_to_the_instruction_and_follows_a_save() {
    let home = Home::without_engine();
    home.write("m.hlo", negations(90));
    let mut pty = Pty::start(&home, (80, 24), &["explore", "m.hlo", "--watch"]);
    pty.sees("[optimized_hlo]").send(":cost\r").sees("[cost]").sees("n90 ").sees("S sort");
    pty.send("G").sees("n1 ");
    assert!(!pty.whole_screen().contains("more, which"));
    pty.send("S").sees("moved").sees("f32[1111,2222,3333,44,55]");
    pty.send("]").sees("[time]").send("[").sees("[cost]").sees("moved");
    pty.send("j\r").sees("[optimized_hlo]").until(|screen| cursor_line(screen).contains("n90 = "));
    pty.send("\x0f").sees("[cost]").send(":cost opcode\r").sees("×90");
    home.write("m.hlo", negations(70));
    pty.sees("×70").send("/copy\r\r").until(|screen| cursor_line(screen).contains("ROOT moved"));
    pty.send("q").exits(0);
}

#[test]
fn a_page_does_not_swallow_the_next_command() {
    let mut pty = Pty::start(&Home::without_engine(), (80, 24), &["explore", &sample("jax_dump")]);
    pty.send(":info\r").sees("compiled 2 times").send(":stage hlo\r").sees("[hlo]").send("q").exits(0);
}

#[test]
fn hlo_opens_compact_at_its_entry_with_an_outline_and_can_be_painted() {
    let home = Home::without_engine();
    let mut pty = Pty::start(&home, (130, 24), &["explore", &sample("recording")]);
    pty.send(":stage optimized_hlo\r")
        .until(|screen| cursor_line(screen).contains("parameter(0)") && screen.contains("└ ENTRY"));
    let compact = pty.whole_screen();
    assert!(compact.contains("= f32[8,4] parameter(1)") && !compact.contains("{1,0}") && !compact.contains("metadata"));
    pty.send("M").sees("f32[8,4]{1,0} parameter(1)").sees("metadata={").send("M");
    pty.send("O").sees("runs 3 times").send("q");
    // Three turns of a product of 8x4 by 4x4.
    pty.send("/ dot(\r:colour flops\r").sees("by flops").until(|screen| cursor_line(screen).contains(" 768 "));
    pty.send("v").sees("┃").sees("768");
    pty.send(":colour time\r").sees("`:profile` measures them");
    pty.send(":colour memory\r:source\r").sees("peak  FLOPs");
    pty.send(":stage stablehlo\r").until(|screen| cursor_line(screen).contains("stablehlo.dot_general"));
    assert!(!pty.whole_screen().contains("loc("));
    pty.send("Mg").sees("#loc").send("q").exits(0);
}

#[test]
fn the_footer_offers_only_keys_that_work() {
    let footer = |pty: &mut Pty| pty.whole_screen().lines().last().unwrap().to_owned();
    let home = Home::without_engine();
    home.write("m.hlo", negations(2));
    let mut pty = Pty::start(&home, (200, 24), &["explore", "m.hlo"]);
    let on_hlo = footer(pty.sees("ENTRY"));
    assert!(
        on_hlo.contains("O outline")
            && ["function", "compile", "timing", "why", "sort"].iter().all(|word| !on_hlo.contains(word))
    );
    let on_cost = footer(pty.send(":cost\r").sees("FLOPs"));
    assert!(on_cost.contains("S sort") && !on_cost.contains("outline") && !on_cost.contains("inspect"));
}

const SCHEDULED: &str =
    "HloModule m, is_scheduled=true\nENTRY e {\n a = f32[4] parameter(0)\n ROOT n = f32[4] negate(a)\n}\n";

#[test]
fn a_colouring_that_fails_leaves_the_last_one() {
    let home = Home::without_engine();
    home.write("m.hlo", SCHEDULED);
    let mut pty = Pty::start(&home, (120, 24), &["explore", "m.hlo"]);
    pty.sees("negate").send(":colour flops\r").sees("by flops");
    pty.send(":colour time\r").sees("no times are known").send(":colour memory\r").sees("no buffer assignment");
    assert!(pty.whole_screen().contains("by flops"));
    // Going on passes over memory, which is not known.
    pty.send(":colour\r").sees("by bytes").send(":colour\r").until(|screen| !screen.contains("by bytes"));
}

#[test]
fn quitting_waits_for_an_export_unless_it_is_forced() {
    let home = Home::without_engine();
    home.write("m.hlo", SCHEDULED);
    // An export to it cannot end before it has a reader.
    home.fifo("pipe");
    let start = |keys: &str| {
        let mut pty = Pty::start(&home, (80, 24), &["explore", "m.hlo"]);
        pty.sees("negate").send(":export pipe\r").send(keys);
        pty
    };
    for keys in [":q\r", "q"] {
        let mut pty = start(keys);
        pty.sees("quits once the file is written");
        assert_eq!(std::fs::read_to_string(home.path("pipe")).unwrap(), SCHEDULED);
        pty.exits(0);
    }
    start(":q!\r").exits(0);
    start("qq").exits(0);
}
