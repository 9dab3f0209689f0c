//! Which passes to turn off in each run. XLA turns a pass off by name, so all its runs go together.

mod runs;

use anyhow::{Result, bail};
use itertools::Itertools;

pub use self::runs::{Comparison, Run, flag};

/// Whether the results agree with the reference while these passes are off. `None` if XLA gave no results.
pub type Probe<'a> = dyn FnMut(&[String], &[String]) -> Result<Option<bool>> + 'a;

/// Adds to `off` as many of `passes` as XLA can do without. One that it needs takes about two runs for each halving.
pub fn turn_off(
    off: &mut Vec<String>,
    passes: &[String],
    works: &mut dyn FnMut(&[String]) -> Result<bool>,
) -> Result<()> {
    if passes.is_empty() || works(&[off.as_slice(), passes].concat())? {
        off.extend_from_slice(passes);
    } else if passes.len() > 1 {
        let (early, late) = passes.split_at(passes.len() / 2);
        turn_off(off, early, works)?;
        turn_off(off, late, works)?;
    }
    Ok(())
}

/// The passes that must be off for the results to agree, the first to change them first.
/// The results agree with all of `passes` off, and differ with none. `probe` gets those to turn off, and the suspects.
pub fn culprits(passes: &[String], probe: &mut Probe) -> Result<Vec<String>> {
    let mut culprits = Vec::new();
    let mut rest = passes;
    while !rest.is_empty() {
        let Some(place) = first_change(&culprits, rest, probe)? else {
            if culprits.is_empty() {
                let passes = passes.join(",");
                bail!(
                    "XLA fails with only some of the suspects off, so tfx cannot tell them apart. \
                     `--xla-flags=--xla_disable_hlo_passes={passes}` turns them all off"
                );
            }
            break;
        };
        culprits.push(rest[place].clone());
        rest = &rest[place + 1..];
        if probe(&culprits, rest)? == Some(true) {
            return Ok(culprits);
        }
    }
    // No shorter list was seen to work, and this one is the reference's own.
    Ok(culprits.iter().chain(passes).unique().cloned().collect())
}

/// Turns the passes on in their order, while `off` stays off.
fn first_change(off: &[String], passes: &[String], probe: &mut Probe) -> Result<Option<usize>> {
    // How many are on.
    let (mut good, mut bad) = (0, passes.len());
    'halve: while bad - good > 1 {
        let middle = good.midpoint(bad);
        for on in (good + 1..bad).sorted_by_key(|on| on.abs_diff(middle)) {
            match probe(&[off, &passes[on..]].concat(), &passes[good..bad])? {
                Some(true) => good = on,
                Some(false) => bad = on,
                None => continue,
            }
            continue 'halve;
        }
        // An early pass can leave what only a later one clears up, so these are turned off from the front.
        let mut off = [off, &passes[bad..]].concat();
        for place in good..bad {
            off.push(passes[place].clone());
            match probe(&off, &passes[place..bad])? {
                Some(true) => return Ok(Some(place)),
                Some(false) => {}
                None => drop(off.pop()),
            }
        }
        return Ok(None);
    }
    Ok(Some(good))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(letters: &str) -> Vec<String> {
        letters.chars().map(String::from).collect()
    }

    /// `verdict` is told whether a pass is on. Gives the culprits and the number of runs.
    fn search(verdict: impl Fn(&dyn Fn(&str) -> bool) -> Option<bool>) -> (String, usize) {
        let mut runs = 0;
        let found = culprits(&names("abcdefgh"), &mut |off, _| {
            runs += 1;
            Ok(verdict(&|pass| off.iter().all(|each| each != pass)))
        });
        (found.unwrap().concat(), runs)
    }

    #[test]
    fn one_of_eight_takes_three_runs_and_one_to_try_its_flag() {
        for guilty in names("abcdefgh") {
            assert_eq!(search(|on| Some(!on(&guilty))), (guilty, 4));
        }
    }

    #[test]
    fn each_pass_that_changes_the_results_is_turned_off() {
        assert_eq!(search(|on| Some(!on("c") && !on("g"))).0, "cg");
    }

    #[test]
    fn a_failed_run_is_no_verdict() {
        for guilty in names("abcdefgh") {
            let (found, _) = search(|on| (!on("c") || on("f")).then(|| !on(&guilty)));
            // The results cannot be had with `f` alone off.
            assert!(found.starts_with(&guilty) && (found == guilty || guilty == "f"), "{found} for {guilty}");
        }
    }

    #[test]
    fn only_the_passes_that_are_needed_stay_on() {
        let mut off = Vec::new();
        turn_off(&mut off, &names("abcdefgh"), &mut |off| Ok(!off.concat().contains(['b', 'g']))).unwrap();
        assert_eq!(off.concat(), "acdefh");
    }
}
