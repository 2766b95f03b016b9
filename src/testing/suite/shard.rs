//! Joining the suites of a job that was split with `--shard`.

use indexmap::IndexSet;
use itertools::Itertools;

use super::assemble::renumbered;
use super::{Coverage, Error, Mutants, Shard, Suite, select};
use crate::front::model::Names;

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let shard = numbers.map(|(index, count)| Shard { index, count });
        shard.filter(|it| (1..=it.count).contains(&it.index)).ok_or("write it as I/N, with I from 1 to N")
    }
}

/// One suite from all shards of a job, in any order. Tests that other shards make redundant are dropped.
pub fn merge(mut shards: Vec<Suite>) -> Result<Suite, Error> {
    shards.sort_by_key(|suite| suite.shard.map(|shard| shard.index));
    check(&shards).map_err(Error::Shards)?;
    let first = &shards[0];
    let mut merged = Suite {
        fingerprint: first.fingerprint.clone(),
        criteria: first.criteria.clone(),
        seed: first.seed,
        requirements: first.requirements.clone(),
        changes: first.changes.clone(),
        ..Suite::new(&first.model)
    };
    let agents = shards.iter().flat_map(|suite| &suite.agents).unique_by(|party| &party.name);
    merged.agents = agents.sorted_by_key(|party| !party.tester).cloned().collect();
    let mut covered: IndexSet<String> = shards.iter().flat_map(|suite| suite.coverage.covered.clone()).collect();
    let kept = merged.changes.iter().flat_map(|changes| changes.kept.clone()).collect_vec();
    let (mut tests, mut messages) = (vec![], IndexSet::new());
    for (at, suite) in shards.iter_mut().enumerate() {
        let own = suite.tests.drain(..).filter(|test| at == 0 || !kept.contains(&test.name));
        tests.extend(own.map(|test| renumbered(test, &suite.messages, &mut messages)));
    }
    let (mut fixed, mut others): (Vec<_>, Vec<_>) = tests.into_iter().partition(|test| kept.contains(&test.name));
    covered.extend(fixed.iter().chain(&others).flat_map(|test| test.covers.clone()));
    let done: IndexSet<&String> = fixed.iter().flat_map(|test| &test.covers).collect();
    let set = |test: &super::Test| {
        test.covers.iter().filter(|item| !done.contains(item)).filter_map(|item| covered.get_index_of(item)).collect()
    };
    let chosen = select::select(&others.iter().map(set).collect_vec(), others.len());
    fixed.extend(chosen.into_iter().map(|at| std::mem::take(&mut others[at])));
    Names::caseless().tell_apart(fixed.iter_mut().map(|test| &mut test.name), "_");
    if let Some(changes) = &mut merged.changes {
        changes.added = fixed.iter().skip(kept.len()).map(|test| test.name.clone()).collect();
    }
    let open = |list: fn(&Coverage) -> &Vec<String>| {
        shards.iter().flat_map(|suite| list(&suite.coverage)).filter(|item| !covered.contains(*item)).cloned().collect()
    };
    let reasons =
        shards.iter().flat_map(|suite| suite.coverage.reasons.clone()).filter(|(item, _)| !covered.contains(item));
    merged.coverage = Coverage {
        unreachable: open(|coverage| &coverage.unreachable),
        undecided: open(|coverage| &coverage.undecided),
        reasons: reasons.collect(),
        covered: covered.iter().cloned().collect(),
    };
    let gathered = |list: fn(&Suite) -> Option<&Vec<String>>, is_covered: bool| {
        let all = shards.iter().filter_map(list).flatten();
        all.filter(|item| covered.contains(*item) == is_covered).cloned().collect_vec()
    };
    merged.left_out = gathered(|suite| Some(&suite.left_out), false);
    merged.mutants = shards.iter().any(|suite| suite.mutants.is_some()).then(|| Mutants {
        told_apart: [
            gathered(|suite| Some(&suite.mutants.as_ref()?.told_apart), true),
            gathered(|suite| Some(&suite.mutants.as_ref()?.undecided), true),
        ]
        .concat(),
        equivalent: gathered(|suite| Some(&suite.mutants.as_ref()?.equivalent), false),
        undecided: gathered(|suite| Some(&suite.mutants.as_ref()?.undecided), false),
    });
    (merged.tests, merged.messages) = (fixed, messages.into_iter().collect());
    Ok(merged)
}

fn check(shards: &[Suite]) -> Result<(), String> {
    let parts: Option<Vec<Shard>> = shards.iter().map(|suite| suite.shard).collect();
    let parts = parts.filter(|parts| !parts.is_empty()).ok_or("only suites made with --shard can be merged")?;
    if !shards.iter().map(|suite| (&suite.fingerprint, &suite.criteria, suite.seed)).all_equal() {
        return Err("the shards differ in their model, criteria or seed".into());
    }
    let count =
        parts.iter().map(|part| part.count).all_equal_value().map_err(|_| "the shards differ in their number")?;
    if let Some(twice) = parts.iter().map(|part| part.index).duplicates().next() {
        return Err(format!("shard {twice}/{count} is given twice"));
    }
    match (1..=count).find(|&index| parts.get(index - 1).is_none_or(|part| part.index != index)) {
        Some(missing) => Err(format!("shard {missing}/{count} is missing")),
        None => Ok(()),
    }
}
