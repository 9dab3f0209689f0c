//! Files and options that are wrong, and files that only look it.

use std::fs;

use crate::support::{Home, graphs, sample};

#[test]
fn a_bad_file_gets_one_message() {
    let home = Home::without_engine();
    let (graph, saved) = (fs::read(sample("mlp.pb")).unwrap(), fs::read(sample("cnn/saved_model.pb")).unwrap());
    let text = graphs::unary("Tanh");
    let files: [(&[u8], &str); 9] = [
        (b"", "is empty"),
        (&graph[..1000], "is truncated"),
        (&saved[..saved.len() - 1], "is truncated"),
        (&text.as_bytes()[..text.len() - 10], "is truncated"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a TensorFlow model"),
        (b"name,age\nann,7\n", "not a TensorFlow model"),
        (b"\x89HDF\r\n\x1a\n\0\0", "Keras"),
        (b"\x1c\0\0\0TFL3\0\0", "TensorFlow Lite"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ];
    for (contents, cause) in files {
        home.write("m.pb", contents);
        for command in ["info", "ir", "compile", "explore"] {
            home.run(&[command, "m.pb"]).fails(2, &["m.pb", cause]);
        }
    }
    home.run(&["info", "absent.pb"]).fails(2, &["absent.pb does not exist"]);
    home.run(&["info", "."]).fails(2, &["no saved_model.pb"]);
    fs::File::create(home.path("huge.pb")).unwrap().set_len(3 << 30).unwrap();
    home.run(&["info", "huge.pb"]).fails(2, &["2 GiB"]);
}

#[test]
fn a_bad_option_gets_one_message_before_any_engine_is_sought() {
    let (home, mlp) = (Home::without_engine(), sample("mlp.pb"));
    for (option, value, cause) in [
        ("--input", "x=8,15", "its shape is [?,16], and [8,15] does not fit"),
        ("--input", "x=8", "[8] does not fit"),
        ("--input", "x=i32[8,16]", "its type is f32, not i32"),
        ("--input", "x=8x16", "`8x16` is no size"),
        ("--input", "x", "has no `=`"),
        ("--input", "x=9223372036854775807,16", "overflows"),
        ("--input", "activaton=1,32", "Did you mean `activation`?"),
        ("--value", "x=1,2", "2 values do not fill"),
        ("--value", "x=@absent.npy", "absent.npy"),
        ("--dim", "bach=8", "Did you mean `batch`?"),
        ("--dim", "batch=-1", "`-1` is no size"),
        ("--output", "probabilites", "Did you mean `probabilities`?"),
        ("--fn", "mian", "Did you mean `main`?"),
        ("--device", "gpu", "no device `gpu`"),
        ("--tags", "serve", "no tags"),
        ("--engine", "absent", "libtensorflow_cc"),
    ] {
        home.run(&["compile", &mlp, "--offline", option, value]).fails(2, &[cause]);
    }
}

#[test]
fn shapes_that_clash_inside_the_graph_are_a_finding() {
    Home::new()
        .run(&["compile", &sample("mlp.pb"), "--input", "activation=3,31"])
        .fails(1, &["`logits/MatMul`", "[3,31]", "[32,4]"]);
}

#[test]
fn text_is_read_however_it_was_saved() {
    let (home, clean) = (Home::without_engine(), fs::read_to_string(sample("refused.pbtxt")).unwrap());
    let listing = |contents: Vec<u8>| {
        home.write("m.pb", contents);
        home.run(&["ir", "m.pb", "--stage", "graph"]).ok()
    };
    let expected = listing(clean.clone().into());
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in [clean.replace('\n', "\r\n").into(), format!("\u{feff}# a comment\n{clean}").into(), utf16] {
        assert_eq!(listing(variant), expected);
    }
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let home = Home::without_engine();
    home.write("m.pbtxt", graphs::placeholder(r"a\033[2J\nb", &[]) + &graphs::node("y", "Neg", &["absent"], ""));
    for arguments in [
        &["info", "m.pbtxt"][..],
        &["ir", "m.pbtxt", "--stage", "graph"],
        &["compile", "m.pbtxt", "--input", "zzzzzzzz="],
    ] {
        let ran = home.run(arguments);
        let all = ran.out + &ran.err;
        assert!(all.contains(r"a\u{1b}[2J\nb") && !all.contains('\x1b'), "{all}");
    }
}

#[test]
fn a_function_that_calls_itself_is_refused() {
    let home = Home::new();
    home.write("m.pbtxt", graphs::calling("f", "f"));
    for cache in [&[][..], &["--no-cache"]] {
        home.run(&[&["compile", "m.pbtxt"], cache].concat()).fails(2, &["`f`", "calls itself"]);
    }
}

#[test]
fn a_cycle_is_refused_and_check_points_to_it() {
    let home = Home::new();
    let pair =
        graphs::node("a", "AddV2", &["x", "b"], graphs::FLOAT) + &graphs::node("b", "Neg", &["a"], graphs::FLOAT);
    home.write("m.pbtxt", graphs::placeholder("x", &[2]) + &pair);
    home.run(&["compile", "m.pbtxt", "--output", "b"]).fails(1, &["in a cycle"]);
    let check = home.run(&["check", "m.pbtxt", "--output", "b"]);
    assert!(check.status == 1 && check.out.contains("on a cycle with"), "{}", check.out);
}

#[test]
fn hlo_and_a_card_are_read_however_they_were_saved() {
    let home = Home::without_engine();
    let hlo = "HloModule m\nENTRY e {\n  a = f32[6] parameter(0)\n  ROOT b = f32[6] add(a, a)\n}\n";
    let ways: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{}", text.trim_end()).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for saved in ways {
        home.write("m.hlo", saved(hlo));
        home.write("card", saved("# mine\ngpu_device_info { device_memory_size: 64\n}\n"));
        assert_eq!(home.run(&["ir", "m.hlo", "--device", "cuda:card"]).ok().trim_end(), hlo.trim_end());
    }
}
