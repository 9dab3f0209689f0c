//! The sets of flags that are tried.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use tfx_compile::flags::Flags;
use tfx_compile::stray_word;

/// docs/tune.md says what each does.
const BUILT_IN: [&str; 7] = [
    "--xla_cpu_prefer_vector_width=512",
    "--xla_cpu_multi_thread_eigen=false",
    "--xla_cpu_experimental_ynn_fusion_type=",
    "--xla_cpu_use_onednn=true",
    "--xla_cpu_enable_concurrency_optimized_scheduler=false",
    "--xla_cpu_copy_insertion_use_region_analysis=true",
    "--xla_cpu_enable_fast_math=true",
];

#[derive(Clone)]
pub struct Setting {
    /// How it differs from the baseline.
    pub change: String,
    /// All that is added to `XLA_FLAGS`.
    pub flags: String,
}

/// The baseline comes first.
pub fn to_try(baseline: &str, own: &[String], only_own: bool) -> Result<Vec<Setting>> {
    ensure!(!only_own || !own.is_empty(), "`--only` leaves nothing to try. Name a flag, as in `--try {}`", BUILT_IN[0]);
    if let Some(word) = own.iter().find_map(|flags| stray_word(flags)) {
        bail!("`{word}` is no flag. Name each in full, as in `--try {}`", BUILT_IN[0]);
    }
    let baseline = Flags::parse(baseline);
    // The last of two values wins.
    let adding = |added: &str| {
        let change = Flags::parse(added).text();
        Setting { flags: format!("{} {change}", baseline.text()).trim().into(), change }
    };
    let taking_back = |flag: &str| Setting {
        change: format!("without {flag}"),
        flags: baseline.each().filter(|other| *other != flag).join(" "),
    };
    let mut settings = vec![Setting { change: "baseline".into(), flags: baseline.text() }];
    settings.extend(own.iter().map(|flags| adding(flags)));
    if !only_own {
        settings.extend(baseline.each().filter(|flag| !flag.starts_with("--xla_dump")).map(taking_back));
        settings.extend(BUILT_IN.into_iter().filter(|flag| !baseline.each().contains(flag)).map(adding));
    }
    Ok(settings.into_iter().unique_by(|setting| setting.flags.clone()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flag_of_the_baseline_is_taken_back_unless_only_the_users_are_tried() {
        let flags = |only| to_try("--a --b=1", &["--c".into()], only).unwrap().into_iter().map(|each| each.flags);
        assert_eq!(flags(true).collect_vec(), ["--a --b=1", "--a --b=1 --c"]);
        assert_eq!(flags(false).skip(2).take(2).collect_vec(), ["--b=1", "--a"]);
    }

    #[test]
    fn the_manual_lists_each_built_in_flag() {
        let manual = include_str!("../../../../docs/tune.md");
        assert!(BUILT_IN.iter().all(|flag| manual.contains(&format!("| `{flag}` |"))));
    }
}
