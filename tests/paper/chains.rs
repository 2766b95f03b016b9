//! Models in which two protocols have a run of constructs between them.

use itertools::iproduct;

/// What carries a protocol.
#[derive(Clone, Copy, Debug)]
pub enum Carrier {
    Responsibility,
    /// With the word for its kind of trigger, or none.
    Wait(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub enum Construct {
    OrFork,
    AndFork,
    AndJoin,
    PluginStart,
    PluginEnd,
    Trigger(&'static str),
}

pub const CARRIERS: [Carrier; 4] =
    [Carrier::Responsibility, Carrier::Wait(""), Carrier::Wait("transient"), Carrier::Wait("persistent")];

pub const CONSTRUCTS: [Construct; 7] = [
    Construct::OrFork,
    Construct::AndFork,
    Construct::AndJoin,
    Construct::PluginStart,
    Construct::PluginEnd,
    Construct::Trigger("transient"),
    Construct::Trigger("persistent"),
];

#[derive(Clone, Debug)]
pub struct Chain(pub Carrier, pub Vec<Construct>, pub Carrier);

/// The attribute `x`, and how protocol `K` changes it. The order of protocols shows in its value.
#[derive(Clone, Copy)]
pub struct Data {
    pub declaration: &'static str,
    pub effect: &'static str,
}

pub const FINITE: Data = Data { declaration: "var x: int[0..4] = 1\n", effect: "x := (2 * x + K) % 5" };

pub fn triples() -> Vec<Chain> {
    iproduct!(CARRIERS, CONSTRUCTS, CARRIERS).map(|(left, middle, right)| Chain(left, vec![middle], right)).collect()
}

pub fn longer_run(seed: u64, length: usize) -> Chain {
    let mut rng = fastrand::Rng::with_seed(seed);
    let constructs = (0..length).map(|_| rng.choice(CONSTRUCTS).unwrap()).collect();
    Chain(rng.choice(CARRIERS).unwrap(), constructs, rng.choice(CARRIERS).unwrap())
}

impl Chain {
    pub fn model(&self, data: Data) -> String {
        let mut writer = Writer { data, names: 0, maps: String::new() };
        let mut map = Paths::new();
        writer.carrier(&mut map, self.0);
        let root = writer.rest(map, &self.1, self.2);
        format!("{}{}map Main {{\n{root}}}\n", data.declaration, writer.maps)
    }
}

/// A map under construction: the path from its start point `entry`, and those beside it.
struct Paths {
    main: String,
    sides: String,
}

impl Paths {
    fn new() -> Paths {
        Paths { main: "start entry".into(), sides: String::new() }
    }

    fn close(self) -> String {
        format!("  {} -> end exit;\n{}", self.main, self.sides)
    }
}

struct Writer {
    data: Data,
    names: usize,
    maps: String,
}

impl Writer {
    fn number(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn protocol(&mut self) -> String {
        let k = self.number();
        format!("do p{k} {{ post {} }}", self.data.effect.replace('K', &k.to_string()))
    }

    fn carrier(&mut self, map: &mut Paths, carrier: Carrier) {
        let (protocol, k) = (self.protocol(), self.number());
        map.main += &match carrier {
            Carrier::Responsibility => format!(" -> {protocol}"),
            Carrier::Wait("") => format!(" -> wait w{k} [x != 3] {protocol}"),
            Carrier::Wait(kind) => {
                map.sides += &format!("  start s{k} -> {} -> trigger w{k} -> end e{k};\n", self.protocol());
                format!(" -> wait w{k} {kind} {protocol}")
            }
        };
    }

    /// The text of `map`, continued by `constructs` and the `last` protocol.
    fn rest(&mut self, mut map: Paths, constructs: &[Construct], last: Carrier) -> String {
        let Some((construct, later)) = constructs.split_first() else {
            self.carrier(&mut map, last);
            return map.close();
        };
        let (other, k) = (self.protocol(), self.number());
        let (main, side) = match construct {
            Construct::OrFork => (format!("or_fork n{k}"), format!("n{k} [x > 1] -> {other} -> end e{k}")),
            Construct::AndFork => (format!("and_fork n{k}"), format!("n{k} -> {other} -> end e{k}")),
            Construct::AndJoin => (format!("and_join n{k}"), format!("start s{k} -> {other} -> n{k}")),
            Construct::Trigger(kind) => {
                let woken = self.protocol();
                (format!("trigger n{k}"), format!("start s{k} -> {other} -> wait n{k} {kind} {woken} -> end e{k}"))
            }
            Construct::PluginStart => {
                let plugin = self.rest(Paths::new(), later, last);
                self.maps += &format!("map Plugin{k} {{\n{plugin}}}\n");
                return self.stubs(map, k, &other).close();
            }
            Construct::PluginEnd => {
                self.maps += &format!("map Plugin{k} {{\n{}}}\n", map.close());
                let outer = self.stubs(Paths::new(), k, &other);
                return self.rest(outer, later, last);
            }
        };
        map.main += &format!(" -> {main}");
        map.sides += &format!("  {side};\n");
        self.rest(map, later, last)
    }

    /// Continues `map` through plug-in `k`. The first plug-in has a second stub too, with another way out.
    fn stubs(&self, mut map: Paths, k: usize, other: &str) -> Paths {
        map.main += &format!(" -> stub n{k} = Plugin{k};\n  n{k}.exit");
        if self.maps.matches("map ").count() == 1 {
            map.sides += &format!("  start s{k} -> stub m{k} = Plugin{k};\n  m{k}.exit -> {other} -> end e{k};\n");
        }
        map
    }
}
