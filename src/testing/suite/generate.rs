//! From a model to the runs of its suite.

use std::borrow::Cow;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::assemble::Draft;
use super::finish::is_complete;
use super::guides::Guided;
use super::plan::Candidate;
use super::probe::{self, Probe, Probed};
use super::safety::Simulators;
use super::tuning::{FEW_PATHS, FEW_TRANSITIONS, MAX_PATHS, STEPS_TO_CHOOSE, STEPS_TO_COVER};
use super::{Broken, Changes, Coverage, Error, Given, Options, Suite, Test};
use super::{assemble, cover, inputs, names, paths, replay, select, tour};
use crate::budget::Budget;
use crate::engines::directed::{Chooser, NoChoice, Simulator};
use crate::engines::trace::waiting;
use crate::front::model::{Id, Names};
use crate::system::cursor::Cursor;
use crate::system::footprint::cells_of;
use crate::system::lower::{Project, Run, TransitionId};
use crate::testing::causality::Causality;
use crate::testing::coverage::{self, Criterion, Gap, Hit, Item, TooManyItems, Watch};
use crate::testing::ioco::{Interface, Sides};

struct Generator<'p> {
    project: &'p Project,
    options: &'p Options,
    simulators: &'p Simulators<'p>,
    interface: &'p Interface<'p>,
    sides: &'p Sides,
    /// First those that one step or state meets, which `watch` looks out for; then guides and paths.
    items: Vec<Item>,
    stepwise: usize,
    watch: Watch,
    /// Each with its item.
    guides: Vec<(usize, Guided<'p>)>,
    paths: Option<PathItems>,
    /// The stored tests that are still runs of the model, by name.
    kept: FxHashMap<&'p str, &'p Test>,
    /// For each item, why no test was found for it.
    gaps: Vec<Option<Gap>>,
}

struct PathItems {
    causality: Causality,
    /// The item of each causal order, and a run of each item.
    by_order: FxHashMap<u64, usize>,
    runs: Vec<(usize, Run)>,
}

/// The smallest suite that is found for `options`. If the budget ends, it has what was found until then.
pub fn generate(project: &Project, options: &Options, budget: &Budget) -> Result<Suite, Error> {
    let sides = Sides::new(&project.model, &options.sut)?;
    let chooser = Chooser::new(budget, options.seed);
    let (items, system) = coverage::list(project, &options.criteria(), &sides)?;
    let simulators = Simulators::new(project, Cow::Owned(system), &chooser);
    if matches!(simulators.open.start(), Err(NoChoice::Plain | NoChoice::Impossible)) {
        return Err(Error::NoInitialState);
    }
    let interface = Interface::new(project, &sides);
    let mut generator = Generator::new(&simulators, &interface, &sides, items, options)?;

    // Kept tests and seeds are in the suite whatever else is found.
    let (kept, broken): (Vec<_>, Vec<_>) = generator.replay_earlier().into_iter().partition_result();
    let (kept_names, kept_runs): (Vec<String>, Vec<Run>) = kept.into_iter().unzip();
    let earlier = options.keep.iter().flat_map(|earlier| &earlier.tests);
    let is_kept: FxHashSet<&String> = kept_names.iter().collect();
    generator.kept = earlier.filter(|it| is_kept.contains(&it.name)).map(|it| (it.name.as_str(), it)).collect();
    let mut tests = kept_runs.into_iter().chain(generator.seeds()).map(|run| generator.measure(run)).collect_vec();
    let wanted = without_covered(generator.own_items(), &tests);
    // Before the search, which may use up the time.
    let mut suite = generator.assemble(&tests[..kept_names.len()], &kept_names, budget)?;
    generator.restore_earlier(&mut suite, &kept_names);

    let candidates = generator.find(&wanted);
    tests.extend(generator.choose(candidates, &wanted));

    let names = names::test_names(&project.model, &generator.items, &tests, kept_names.clone());
    let mut added = generator.assemble(&tests[kept_names.len()..], &names[kept_names.len()..], budget)?;
    let kept = suite.tests.len();
    suite.adopt(std::mem::take(&mut added.tests), &added);
    let mut by_name: FxHashMap<String, Candidate> = names.into_iter().zip(tests).collect();
    let tests = suite.tests.iter().filter_map(|test| by_name.remove(&test.name)).collect_vec();
    suite.coverage = generator.coverage(&tests);
    suite.criteria = options.criteria().into_iter().map(|criterion| criterion.name().into()).collect();

    let is_probed =
        if options.criteria.is_empty() { !interface.lanes().is_empty() } else { !options.probed_criteria().is_empty() };
    if is_probed {
        generator.add_probes(&mut suite, &tests, budget)?;
    }
    let mut names = suite.tests.iter().map(|test| test.name.clone());
    let changes = Changes { kept: names.by_ref().take(kept).collect(), added: names.collect(), broken };
    Ok(Suite { changes: options.keep.is_some().then_some(changes), shard: options.shard, ..suite })
}

impl<'p> Generator<'p> {
    fn new(
        simulators: &'p Simulators<'p>,
        interface: &'p Interface<'p>,
        sides: &'p Sides,
        items: Vec<Item>,
        options: &'p Options,
    ) -> Result<Self, Error> {
        let mut generator = Generator {
            project: simulators.project,
            options,
            simulators,
            interface,
            sides,
            stepwise: items.len(),
            watch: Watch::new(simulators.safe(), items.iter().map(|item| &item.ways)),
            guides: vec![],
            paths: None,
            kept: FxHashMap::default(),
            gaps: vec![None; items.len()],
            items,
        };
        if options.criteria().contains(&Criterion::Guides) {
            generator.add_guides();
        }
        if options.criteria().contains(&Criterion::Paths) {
            generator.add_paths()?;
        }
        Names::default().tell_apart(generator.items.iter_mut().map(|item| &mut item.name), " #");
        Ok(generator)
    }

    /// Adds an item that is about a whole run, and gives its position.
    fn add_item(&mut self, name: String, gap: Option<Gap>) -> usize {
        self.items.push(Item::purpose(name, vec![]));
        self.gaps.push(gap);
        self.items.len() - 1
    }

    fn add_guides(&mut self) {
        let forbidden = self.simulators.forbidden(self.options.through_violations);
        for guide in &self.project.model.guides {
            let item = self.add_item(format!("guide {}", guide.name), None);
            self.guides.push((item, Guided::new(self.project, guide, &forbidden, self.simulators.open.chooser)));
        }
    }

    fn add_paths(&mut self) -> Result<(), TooManyItems> {
        let causality = Causality::new(self.project, &self.allowed().net);
        let listed = paths::list(self.project, self.allowed(), &causality, self.options.loop_bound, STEPS_TO_COVER);
        if listed.runs.len() > MAX_PATHS {
            return Err(TooManyItems { criterion: Criterion::Paths, limit: MAX_PATHS });
        }
        let mut paths = PathItems { causality, by_order: FxHashMap::default(), runs: vec![] };
        for run in listed.runs {
            let item = self.add_item(names::path_name(self.project, &run), None);
            paths.by_order.insert(paths.causality.key(&run), item);
            paths.runs.push((item, run));
        }
        if let Some(reason) = listed.gap {
            self.add_item("further paths".into(), Some(Gap::Undecided(reason)));
        }
        self.paths = Some(paths);
        Ok(())
    }

    /// The system whose runs the options allow as tests.
    fn allowed(&self) -> &'p Simulator<'p> {
        if self.options.through_violations { self.simulators.lenient() } else { self.simulators.safe() }
    }

    /// The items of this shard.
    fn own_items(&self) -> FixedBitSet {
        let mut own = FixedBitSet::with_capacity(self.items.len());
        own.extend((0..self.items.len()).filter(|&item| self.options.is_to_cover(item)));
        own
    }

    /// Each test of the earlier suite with its name and run, or as broken.
    fn replay_earlier(&self) -> Vec<Result<(String, Run), Broken>> {
        let Some(earlier) = &self.options.keep else { return vec![] };
        let simulators = Simulators::new(self.project, self.project.pausing_freely(), self.simulators.open.chooser);
        let replay = |test: &Test| {
            let (name, run) = (test.name.clone(), replay::run_of(self.project, &simulators.open, test)?);
            let may_violate = self.options.through_violations || test.violation.is_some();
            match simulators.violation(&run) {
                Some(violation) if !may_violate => {
                    Err(Broken { name, step: run.steps.len(), reason: format!("it passes {violation}") })
                }
                _ => Ok((name, run)),
            }
        };
        earlier.tests.iter().map(replay).collect()
    }

    /// Runs along the caller's paths; or else, on a graph without guards, the shortest tours.
    fn seeds(&self) -> Vec<Run> {
        let Options { seeds, keep, shard, .. } = self.options;
        let tours = if seeds.is_empty() && keep.is_none() && shard.is_none() { self.tours() } else { vec![] };
        seeds.iter().chain(&tours).filter_map(|path| run_along(self.allowed(), path)).collect()
    }

    fn tours(&self) -> Vec<Vec<TransitionId>> {
        let plain = self.items[..self.stepwise].iter().filter(|item| item.plain_steps().count() == item.ways.len());
        let wanted = plain.map(|item| item.plain_steps().collect_vec()).collect_vec();
        if wanted.is_empty() {
            vec![]
        } else {
            tour::shortest_tours(self.project, &wanted, &self.simulators.open.chooser.budget).unwrap_or_default()
        }
    }

    /// `run` as a test has it, with all that it covers.
    fn measure(&self, run: Run) -> Candidate {
        let steps = waiting::joined(&self.project.system, &run.steps);
        let run = Run { steps, ..run }.unmonitored(&self.project.system);
        let mut covers = self.hits(&run).into_iter().map(|hit| hit.item).sorted_unstable().dedup().collect_vec();
        covers.extend(self.guides.iter().filter(|(_, guided)| guided.is_followed_by(&run)).map(|&(item, _)| item));
        if let Some(paths) = &self.paths {
            covers.extend(paths.by_order.get(&paths.causality.key(&run)));
        }
        Candidate { run, covers }
    }

    fn hits(&self, run: &Run) -> Vec<Hit> {
        let open = &self.simulators.open;
        self.watch.hits(open, &mut Cursor::along(&open.system, run), 0)
    }

    /// Runs that cover what can be covered of `wanted`. Those of paths and guides come first, and cover much else.
    fn find(&mut self, wanted: &FixedBitSet) -> Vec<Candidate> {
        let paths = self.paths.iter_mut().flat_map(|paths| std::mem::take(&mut paths.runs));
        let mut runs = paths.filter(|(item, _)| wanted[*item]).map(|(_, run)| run).collect_vec();
        for (item, guided) in self.guides.iter().filter(|(item, _)| wanted[*item]) {
            match guided.follow(self.interface, self.options) {
                Ok(run) => runs.push(run),
                Err(gap) => self.gaps[*item] = Some(gap),
            }
        }
        let mut candidates = runs.into_iter().map(|run| self.measure(run)).collect_vec();
        let mut open = without_covered(wanted.clone(), &candidates);
        open.remove_range(self.stepwise..);
        candidates.extend(cover::settle(
            self.simulators,
            self.interface,
            &self.items,
            open,
            self.options,
            &mut self.gaps,
        ));
        candidates
    }

    /// The fewest runs that cover as much of `wanted` as `candidates` do, with their final values.
    fn choose(&self, mut candidates: Vec<Candidate>, wanted: &FixedBitSet) -> Vec<Candidate> {
        let found = candidates.len();
        if found > 1 && self.paths.is_none() {
            candidates.extend(self.all_paths().into_iter().map(|run| self.measure(run)));
        }
        let chosen: Vec<_> = fewest(candidates, found, wanted).into_par_iter().map(|test| self.revalue(test)).collect();
        // With its new values, a test may cover all that another was there for.
        let count = chosen.len();
        fewest(chosen, count, wanted)
    }

    /// Every complete path of a small acyclic model.
    fn all_paths(&self) -> Vec<Run> {
        let safe = self.simulators.safe();
        let is_small = safe.system.transitions.len() <= FEW_TRANSITIONS
            && paths::count_acyclic(self.project, safe).is_some_and(|count| count <= FEW_PATHS);
        if !is_small {
            return vec![];
        }
        let mut runs =
            paths::list(self.project, safe, &Causality::new(self.project, &safe.net), 0, STEPS_TO_CHOOSE).runs;
        runs.retain(|run| is_complete(self.project, &Cursor::along(&safe.system, run).state));
        runs
    }

    /// The test with the kind of values that the user asked for, if it covers no less with those.
    fn revalue(&self, test: Candidate) -> Candidate {
        let other = self.measure(inputs::revalue(self.simulators, &self.watch, &test.run, self.options.data));
        if test.covers.iter().all(|item| other.covers.contains(item)) { other } else { self.measure(test.run) }
    }

    fn coverage(&self, tests: &[Candidate]) -> Coverage {
        let uncovered = without_covered(self.own_items(), tests);
        let stop = self.simulators.open.chooser.budget.check().err();
        let unsettled = Gap::Undecided(stop.map_or("no search found it".into(), |stop| stop.to_string()));
        let (mut coverage, causes) = (Coverage::default(), coverage::Causes::new(&self.project.model));
        for item in self.own_items().ones() {
            let gap = uncovered[item].then(|| self.gaps[item].as_ref().unwrap_or(&unsettled).clone());
            let gap = match (gap, self.items[item].untestable) {
                (Some(Gap::Unreachable(_)), Some(reason)) => Some(Gap::Undecided(reason.into())),
                (Some(Gap::Undecided(reason)), _) if let Some(causes) = &causes => {
                    Some(Gap::Undecided(causes.of(&self.items[item], reason)))
                }
                (gap, _) => gap,
            };
            coverage.record(self.items[item].name.clone(), gap);
        }
        coverage
    }

    fn assemble(&self, tests: &[Candidate], names: &[String], budget: &Budget) -> Result<Suite, Error> {
        let draft = |(test, name): (&Candidate, &String)| {
            let covers = test.covers.iter().sorted().map(|&item| self.items[item].name.clone()).collect();
            let earlier = self.earlier(name);
            let is_probe = earlier.is_some_and(|it| it.is_probe);
            let given = Given { name: name.clone(), covers, run: test.run.clone() };
            Draft { given, rest: earlier.and_then(|it| it.rest), is_probe }
        };
        self.assemble_drafts(tests.iter().zip(names).map(draft).collect(), budget)
    }

    fn assemble_drafts(&self, drafts: Vec<Draft>, budget: &Budget) -> Result<Suite, Error> {
        let Generator { simulators, interface, sides, options, .. } = *self;
        assemble::assemble(simulators, interface, sides, drafts, &|run| self.aims(run), options, budget)
    }

    /// The stored test that is kept under this name.
    fn earlier(&self, name: &str) -> Option<&'p Test> {
        self.kept.get(name).copied()
    }

    /// Adds the tests that aim at faults. `tests` are those of the suite so far.
    fn add_probes(&self, suite: &mut Suite, tests: &[Candidate], budget: &Budget) -> Result<(), Error> {
        let earlier = suite.tests.iter().zip(tests).map(|(test, candidate)| probe::Earlier {
            run: &candidate.run,
            rest: test.rest.unwrap_or(0),
            claims: self.earlier(&test.name).map_or(&[], |it| &it.covers),
        });
        // The trees need time too.
        let chooser = Chooser::new(&budget.slice(budget.time_left().map(|left| left / 2), None), self.options.seed);
        let simulators = Simulators::new(self.project, self.project.pausing_freely(), &chooser);
        let Probed { objectives, credits, probes } =
            probe::probe(self.interface, self.sides, simulators.safe(), &earlier.collect_vec(), self.options);
        let named = |covers: &[usize]| covers.iter().map(|&at| objectives[at].name.clone()).collect_vec();
        suite.tests.iter_mut().zip(&credits).for_each(|(test, credits)| test.covers.extend(named(credits)));

        let holders = probes.iter().flat_map(|probe| &probe.covers).chain(credits.iter().flatten()).counts();
        let purpose =
            |probe: &Probe| probe.covers.iter().min_by_key(|at| holders[at]).map_or("run", |&at| &objectives[at].name);
        let mut names = suite.tests.iter().map(|test| test.name.clone()).collect_vec();
        names.extend(probes.iter().map(|probe| names::test_name(purpose(probe))));
        Names::caseless().tell_apart(&mut names, "_");
        let draft = |(Probe { run, rest, covers }, name)| Draft {
            given: Given { name, run, covers: named(&covers) },
            rest: Some(rest).filter(|&rest| rest > 0),
            is_probe: true,
        };
        let drafts = probes.into_iter().zip(names.split_off(suite.tests.len())).map(draft).collect();
        let mut added = self.assemble_drafts(drafts, budget)?;
        suite.adopt(std::mem::take(&mut added.tests), &added);
        suite.record(objectives, self.options);
        Ok(())
    }

    /// Puts in the kept tests as they were stored, where a limit left no time to work out their trees anew.
    fn restore_earlier(&self, suite: &mut Suite, kept: &[String]) {
        let Some(earlier) = &self.options.keep else { return };
        let is_missing = |test: &&Test| kept.contains(&test.name) && suite.tests.iter().all(|it| it.name != test.name);
        let missing = earlier.tests.iter().filter(is_missing).cloned().collect_vec();
        if !missing.is_empty() {
            suite.adopt(missing, earlier);
            suite.tests.sort_by_cached_key(|test| kept.iter().position(|name| *name == test.name));
        }
    }

    /// Where `run` meets items and waypoints by a condition on the model's own data, in order.
    fn aims(&self, run: &Run) -> Vec<Hit> {
        let is_on_data = |hit: &Hit| {
            let reads_no_monitor =
                || cells_of([hit.way.condition]).iter().all(|cell| cell.index() < self.project.system.cells.len());
            !hit.way.condition.is_true() && reads_no_monitor()
        };
        let of_items = self.hits(run).into_iter().unique_by(|hit| hit.item);
        let of_guides = self.guides.iter().flat_map(|(_, guided)| guided.hits(run));
        of_items.chain(of_guides).filter(is_on_data).sorted_by_key(|hit| hit.position).collect()
    }
}

fn without_covered(mut items: FixedBitSet, tests: &[Candidate]) -> FixedBitSet {
    for &item in tests.iter().flat_map(|test| &test.covers) {
        items.remove(item);
    }
    items
}

/// A run that takes exactly these steps.
fn run_along(simulator: &Simulator, path: &[TransitionId]) -> Option<Run> {
    let mut cursor = simulator.start().ok()?;
    for &id in path {
        simulator.insist(&mut cursor, simulator.step_aim(id)).ok()?;
    }
    Some(cursor.run)
}

/// The fewest candidates that cover what all of them cover of `wanted`. The first `found` are a cover already.
fn fewest(candidates: Vec<Candidate>, found: usize, wanted: &FixedBitSet) -> Vec<Candidate> {
    let set = |test: &Candidate| test.covers.iter().copied().filter(|&item| wanted[item]).collect_vec();
    let chosen: FixedBitSet = select::select(&candidates.iter().map(set).collect_vec(), found).into_iter().collect();
    candidates.into_iter().enumerate().filter(|(at, _)| chosen.contains(*at)).map(|(_, test)| test).collect()
}
