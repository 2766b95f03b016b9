//! A system with the time left taken out of its timers' cells, so that a zone can hold it.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::countdowns;
use super::marks::Marks;
use crate::engines::explore::Question;
use crate::engines::explore::concrete::enumerate::narrowed;
use crate::engines::explore::concrete::ranges::{outcomes, with_outcomes};
use crate::front::model::Number;
use crate::front::syntax::limits;
use crate::system::formula::{CellId, Linear, Name, Op, Sort, Substitution, Term};
use crate::system::lower::{System, Target, Timing, Transition, TransitionId};

pub struct Untimed {
    /// Its step to the deadline only tells that time may pass.
    pub system: System,
    pub question: Question,
    pub timers: Vec<CellId>,
    /// What their cells start with in the timed system.
    pub firsts: Vec<Term>,
    pub picks: FxHashMap<(TransitionId, CellId), Pick>,
    pub marks: Marks,
}

/// A duration that is a parameter times a `unit`, where nothing else depends on that parameter.
#[derive(Clone, Copy)]
pub struct Pick {
    pub param: usize,
    pub unit: i128,
    pub values: (i128, i128),
}

impl Untimed {
    /// None unless there are timers, all of which count down and are read only as stopped, ticking or run out.
    pub fn new(system: &System, question: &Question) -> Option<Untimed> {
        let deadline = system.transitions.iter().find(|step| matches!(step.timing, Timing::Deadline(_)))?;
        let timers = deadline.writes.iter().map(|&(cell, _)| cell).collect_vec();
        let firsts = timers.iter().map(|&timer| system.cells[timer].initial).collect::<Option<_>>()?;
        let (marks, picks) = (Marks::new(timers.len()), FxHashMap::default());
        let mut untimed = Untimed { system: system.clone(), question: question.clone(), timers, firsts, picks, marks };
        countdowns::convert(&mut untimed.system, &mut untimed.question)?;
        let windows = system.transitions.ids().filter_map(|id| Some((id, untimed.take_window(id)?))).collect_vec();
        if !are_plain(&untimed.system, &untimed.question, &untimed.timers) {
            return None;
        }
        for id in system.transitions.ids() {
            untimed.mark_starts(id)?;
        }
        for (id, most) in windows {
            untimed.system.transitions[id].writes[0].1 = untimed.marks.early(most);
        }
        untimed.make_room()?;
        Some(untimed)
    }

    /// If the step lets a timer run out early: takes the most time that may be left out of its guard.
    fn take_window(&mut self, id: TransitionId) -> Option<Term> {
        let step = &self.system.transitions[id];
        let is_deferred = step.timing == Timing::Deferrable && step.optional && step.params.is_empty();
        // A place in a channel is written only if it has a message, which the guard sees to.
        let is_zero = |value: Term| (step.guard & !value.equals(Term::int(0))).is_false();
        let (cell, _) = *step.writes.iter().exactly_one().ok().filter(|write| is_zero(write.1))?;
        let var = Some(self.system.cells[cell].var).filter(|_| is_deferred && self.timers.contains(&cell))?;
        let parts = step.guard.conjuncts();
        let (at, most) = parts.iter().enumerate().find_map(|(at, &part)| Some((at, upper_bound(part, var)?)))?;
        let is_ticking = (step.guard & var.at_most(Term::int(0))).is_false();
        if !is_ticking || self.timers.iter().any(|&timer| most.mentions(self.system.cells[timer].var)) {
            return None;
        }
        let others = parts.iter().enumerate().filter(|&(other, _)| other != at).map(|(_, &part)| part);
        self.system.transitions[id].guard = Term::all(others) & Term::int(0).below(var) & Term::int(0).below(most);
        Some(most)
    }

    fn mark_starts(&mut self, id: TransitionId) -> Option<()> {
        let mut step = self.system.transitions[id].clone();
        if step.timing.is_waiting() {
            step.guard = step.guard & Term::bool(matches!(step.timing, Timing::Deadline(_)));
            // The search lets timers run out itself. This tells the packing that one which starts ticking can do so.
            step.writes.retain(|&(cell, _)| self.system.cells[cell].initial.and_then(Term::as_int) > Some(0));
            step.writes.iter_mut().for_each(|(_, value)| *value = Term::int(0));
        }
        let mut marks = FxHashMap::default();
        for (cell, value) in
            step.writes.clone().into_iter().filter(|(cell, _)| self.timers.contains(cell)).collect_vec()
        {
            for duration in outcomes(value).into_iter().filter(|duration| duration.cell() != Some(cell)) {
                if let Some(source) = self.timers.iter().position(|&timer| duration.cell() == Some(timer)) {
                    marks.insert((cell, duration), self.marks.moved(source, duration));
                    continue;
                }
                if self.timers.iter().any(|&timer| duration.mentions(self.system.cells[timer].var)) {
                    return None;
                }
                let pick = self.pick(id, duration).filter(|_| !self.picks.contains_key(&(id, cell)));
                let mark = match pick {
                    Some(Pick { unit, values: (least, most), .. }) => self.marks.picked((unit * least, unit * most))?,
                    None => self.marks.started(duration),
                };
                marks.insert((cell, duration), mark);
                self.picks.extend(pick.map(|pick| ((id, cell), pick)));
            }
        }
        for (cell, value) in &mut step.writes {
            *value = with_outcomes(*value, &|duration| marks.get(&(*cell, duration)).copied());
        }
        // Any one value stands for all in the conditions, since they only bound it.
        let picks = step.writes.iter().filter_map(|&(cell, _)| self.picks.get(&(id, cell)));
        let mut least = Substitution::new(picks.map(|pick| (step.params[pick.param].var, Term::int(pick.values.0))));
        step.rewrite(&mut least);
        self.system.transitions[id] = step;
        if self.picks.keys().any(|key| key.0 == id) {
            self.question
                .ways()
                .filter(|way| way.step == Some(id))
                .for_each(|way| way.condition = least.apply(way.condition));
        }
        Some(())
    }

    fn pick(&mut self, id: TransitionId, duration: Term) -> Option<Pick> {
        let step = self.system.transitions[id].clone();
        let [(var, unit)] = &Linear::of(duration).terms[..] else { return None };
        let (var, unit) = (*var, i128::try_from(unit.numerator()).ok().filter(|&unit| unit > 0)?);
        let param =
            step.params.iter().position(|param| param.var == var).filter(|_| duration == Term::int(unit) * var)?;
        let about = |condition: Term| condition.conjuncts().into_iter().filter(|part| part.mentions(var)).collect_vec();
        let bounds = about(step.guard);
        let is_bound = |part: &Term| matches!(part.literal().0.op(), Op::AtMost(_)) && part.literal().0.args() == [var];
        let mut conditions = step.faults.iter().map(|fault| fault.when).collect_vec();
        conditions.extend(self.question.ways().filter(|way| way.step == Some(id)).map(|way| way.condition));
        let is_read_elsewhere = |&(cell, value): &(CellId, Term)| {
            let unpicked = |it: Term| (it == duration && self.timers.contains(&cell)).then(|| Term::int(0));
            with_outcomes(value, &unpicked).mentions(var)
        };
        let writers = step.writes.iter().filter(|(_, value)| value.mentions(var)).count();
        let is_free = bounds.iter().all(is_bound)
            && conditions.into_iter().all(|condition| about(condition) == bounds || about(condition).is_empty())
            && writers == 1
            && !step.writes.iter().any(is_read_elsewhere);
        let values = narrowed(var, &bounds).filter(|&(least, most)| is_free && 0 <= least && least <= most)?;
        Some(Pick { param, unit, values })
    }

    /// Widens the timers' cells for what they say of the last step.
    fn make_room(&mut self) -> Option<()> {
        let mut vars = vec![];
        for &cell in &self.timers {
            let timer = &mut self.system.cells[cell];
            let bounds = self.marks.bounds(timer.var.bounds().high?);
            timer.initial = Some(self.marks.started(timer.initial?));
            vars.push((timer.var, Term::var(Name::Cell(cell), Sort::Int, bounds)));
        }
        let mut wider = Substitution::new(vars);
        self.system.transitions.iter_mut().for_each(|step| step.rewrite(&mut wider));
        self.system.cells.iter_mut().for_each(|cell| cell.var = wider.apply(cell.var));
        self.question.ways().for_each(|way| way.condition = wider.apply(way.condition));
        Some(())
    }
}

/// The term that `literal` says `var` does not exceed.
fn upper_bound(literal: Term, var: Term) -> Option<Term> {
    let (atom, _) = literal.literal();
    let (Op::AtMost(limit) | Op::Is(limit), &[sum]) = (atom.op(), atom.args()) else { return None };
    let excess = sum - Term::number(limit.clone(), Sort::Int);
    let candidates = [var - excess, var - excess - Term::int(1), var + excess - Term::int(1)];
    let is_bound = |&most: &Term| !most.mentions(var) && var.at_most(most) == literal;
    candidates.into_iter().find(is_bound)
}

fn are_plain(system: &System, question: &Question, timers: &[CellId]) -> bool {
    let is_timer = |term: &Term| term.cell().is_some_and(|cell| timers.contains(&cell));
    let counts_down = |pause: &Transition| {
        let ticked = |&(cell, value): &(CellId, Term)| {
            let (var, amount) = (system.cells[cell].var, pause.params[0].var);
            // The time of a message is zero wherever its place in the channel is empty.
            let ticks = |left: i32| {
                let after = value.replace(var, Term::int(left));
                outcomes(after).contains(&(Term::int(left) - amount))
            };
            outcomes(value).into_iter().all(|it| it == var || it == var - amount) && ticks(1) && !ticks(0)
        };
        pause.writes.len() == timers.len() && pause.writes.iter().all(ticked)
    };
    let mut pauses = system.transitions.iter().filter(|step| matches!(step.timing, Timing::Pause { .. }));
    let acting = system.transitions.iter().filter(|step| !step.timing.is_waiting());
    let mut read = vec![];
    for step in acting {
        read.extend(step.faults.iter().map(|fault| fault.when).chain([step.guard]));
        read.extend(step.writes.iter().filter(|(cell, _)| !timers.contains(cell)).map(|&(_, value)| value));
    }
    for (target, _) in &question.targets {
        if let Target::Any(ways) = target {
            read.extend(ways.iter().map(|way| way.condition));
        }
    }
    // A timer may be picked from an array before it is compared.
    let is_left = |term: &Term| term.sort() == Sort::Int && outcomes(*term).iter().any(is_timer);
    let is_status = |term: Term| match term.op() {
        Op::Is(value) | Op::AtMost(value) => *value <= Number::ZERO || *value >= limits::DURATION.into(),
        Op::Ite | Op::Pick => !is_left(&term.args()[0]),
        _ => false,
    };
    let choices = system.transitions.iter().filter(|step| !step.timing.is_waiting()).flat_map(|step| &step.writes);
    let choices = choices.filter(|(cell, _)| timers.contains(cell)).map(|&(_, value)| value);
    pauses.next().is_some_and(counts_down)
        && !read.iter().any(is_left)
        && Term::subterms(read.into_iter().chain(choices))
            .into_iter()
            .all(|term| !term.args().iter().any(is_left) || is_status(term))
}
