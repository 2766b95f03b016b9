//! Frame `k` is a set of lemmas that hold after up to `k` steps. Frame 0 is the initial states.

use itertools::Itertools;

use crate::system::formula::Term;

/// The level of a lemma that holds in every reachable state.
pub const FOR_EVER: usize = usize::MAX;

/// Literals, each once and in order.
pub type Cube = Vec<Term>;

/// That its cube is not met within `level` steps.
#[derive(Clone)]
pub struct Blocked {
    pub cube: Cube,
    pub level: usize,
}

pub struct Frames {
    /// Every lemma as it was learnt or raised, so that a solver can catch up. Each is in all frames up to its level.
    pub log: Vec<Blocked>,
    /// The positions in the log of those that no other implies.
    pub current: Vec<usize>,
}

impl Frames {
    pub fn new(initial: Term) -> Frames {
        let log = initial.conjuncts().into_iter().map(|part| Blocked { cube: vec![!part], level: 0 }).collect_vec();
        Frames { current: (0..log.len()).collect(), log }
    }

    pub fn lemmas(&self) -> impl Iterator<Item = &Blocked> {
        self.current.iter().map(|&at| &self.log[at])
    }

    /// The highest level of a lemma that plainly excludes `cube`.
    pub fn level_of(&self, cube: &[Term]) -> Option<usize> {
        self.lemmas().filter(|lemma| is_within(&lemma.cube, cube)).map(|lemma| lemma.level).max()
    }

    pub fn add(&mut self, lemma: Blocked) {
        let log = &self.log;
        self.current.retain(|&at| log[at].level > lemma.level || !is_within(&lemma.cube, &log[at].cube));
        self.current.push(log.len());
        self.log.push(lemma);
    }

    pub fn cubes_at(&self, level: usize) -> Vec<Cube> {
        self.lemmas().filter(|lemma| lemma.level == level).map(|lemma| lemma.cube.clone()).collect()
    }

    /// For a frame that equals the next, and so is inductive.
    pub fn keep_for_ever(&mut self, level: usize) {
        let above = self.lemmas().filter(|lemma| (level..FOR_EVER).contains(&lemma.level)).cloned().collect_vec();
        above.into_iter().for_each(|lemma| self.add(Blocked { level: FOR_EVER, ..lemma }));
    }

    pub fn invariant(&self) -> Term {
        Term::all(self.cubes_at(FOR_EVER).into_iter().map(|cube| !Term::all(cube)))
    }
}

fn is_within(part: &[Term], whole: &[Term]) -> bool {
    part.iter().all(|literal| whole.contains(literal))
}
