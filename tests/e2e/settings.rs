//! The settings file, the completions and the man page.

use crate::support::pty::Pty;
use crate::support::{Home, sample};

#[test]
fn the_file_gives_defaults_and_an_option_wins() {
    let (home, mlp) = (Home::with_plugins(), sample("mlp.pb"));
    home.write("settings.toml", "\u{feff}# mine\r\ndevice = 'cuda:a100'\r\ncache_size = '1 kB'");
    assert_eq!(home.json(&["compile", &mlp])["device"], "cuda:a100");
    assert_eq!(home.json(&["compile", &mlp, "--device", "cpu"])["device"], "cpu");
    assert_eq!(std::fs::read_dir(home.path("cache/compiles")).unwrap().count(), 1);
    // A dump is still shown as it was written.
    assert_eq!(home.json(&["explore", &sample("jax_dump"), "-c", ":device"]).to_string(), r#"{"device":null}"#);
}

#[test]
fn a_path_in_the_file_is_relative_to_it() {
    let mut home = Home::without_engine();
    home.env.push(("TFX_SETTINGS", home.path("config/settings.toml")));
    home.write("config/settings.toml", "engine = 'mine'");
    ["config/mine", "other"].iter().for_each(|folder| home.write(&format!("{folder}/libtensorflow_cc.so.2"), ""));
    let library = |more: &[&str]| home.json(&[&["engine", "list"], more].concat())["engines"][0]["library"].to_string();
    assert!(library(&[]).contains("/config/mine/") && library(&["--engine", "other"]).contains("/other/"));
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let home = Home::without_engine();
    for (line, cause) in [
        ("them = 'dark'", "unknown field `them`"),
        ("theme = 'pink'", "`terminal`, `light`, `dark`, `none`"),
        ("device = 'cuda:h10'", "Did you mean `cuda:h100`?"),
        ("cache_size = 'lots'", "10 GB"),
        ("cache_size = 10", "10 GB"),
        ("theme = dark", "quoted"),
    ] {
        home.write("settings.toml", format!("# mine\n{line}\n"));
        home.run(&["info", &sample("mlp.pb")]).fails(2, &["settings.toml: line 2", cause]);
    }
}

#[test]
fn a_theme_recolours_the_screen() {
    let home = Home::without_engine();
    for (theme, key_hint) in
        [("terminal", vt100::Color::Idx(6)), ("light", vt100::Color::Idx(23)), ("none", vt100::Color::Default)]
    {
        home.write("settings.toml", format!("theme = '{theme}'"));
        let mut pty = Pty::start(&home, (80, 24), &["explore", &sample("mlp.pb")]);
        assert_eq!(pty.sees("q quit").parser.screen().cell(23, 1).unwrap().fgcolor(), key_hint);
    }
}

#[test]
fn bash_completes_subcommands_and_stages() {
    let home = Home::without_engine();
    home.write("tfx.bash", home.run(&["completions", "bash"]).ok());
    let offered = |words: &str| {
        let script = format!(
            r#". tfx.bash; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _tfx tfx "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}""#
        );
        String::from_utf8(home.process("bash", &["-c", &script]).output().unwrap().stdout).unwrap()
    };
    assert_eq!(offered("tfx e"), "explore extract engine\n");
    assert_eq!(offered("tfx _"), "\n");
    assert_eq!(offered("tfx ir m.pb --stage p"), "passes ptx\n");
}

#[test]
fn the_man_page_has_options_commands_keys_and_the_notice() {
    let page = Home::without_engine().run(&["man"]).ok();
    for part in [".TH tfx 1", "tfx engine install", r"\-\-xla\-flags", ":sweep", r"Ctrl\-o", "The TensorFlow Authors"] {
        assert!(page.contains(part), "{part}");
    }
}
