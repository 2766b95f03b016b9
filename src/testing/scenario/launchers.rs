//! The project as a scenario sees it: no start point fires by itself, and each listed one has a launcher.
//!
//! Nodes, edges and protocols are only added, so their ids mean the same as in the model.

use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Dfs, Walker};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::front::model::{Armed, AttributeId, Call, Diagnostic, Map, MapId, Model, NodeId, NodeKind, Scenario, Table};
use crate::front::syntax::build;
use crate::system::control::{InstanceId, Place, PlaceId, Via};
use crate::system::lower::{Hazard, Project, Target, TransitionId, Way};

/// What a setup depends on. Scenarios that agree in this share one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Setting {
    starts: Vec<(MapId, NodeId)>,
    /// The attributes whose own initial value the scenario replaces.
    replaced: Vec<AttributeId>,
}

pub struct Setup {
    pub project: Project,
    pub entries: Vec<Entry>,
    /// Where the first twin of a singleton lacks a place, that of another stands in.
    pub places: FxHashMap<Place, PlaceId>,
    /// The moves of a token at each place, but for launches; then those of its twins, to which a meeting may move it.
    pub moves: Table<PlaceId, Vec<TransitionId>>,
    /// The ways to each hazard but deadlock: first those about a state, then those of each transition.
    pub hazards: FxHashMap<Option<TransitionId>, Vec<(Hazard, Way)>>,
}

/// One listed start point.
pub struct Entry {
    /// The move that fires it, in each instance of its map.
    pub launches: Vec<(InstanceId, TransitionId)>,
    /// The nodes at which its path and others wait for one another.
    pub meetings: Vec<NodeId>,
    /// Its path triggers a waiting place.
    pub is_stimulus: bool,
    /// Its map is a root map of the model, and runs once for each value of its parameters.
    pub has_copies: bool,
}

impl Setting {
    pub fn of(model: &Model, scenario: &Scenario) -> Setting {
        let set = scenario.initial.iter().map(|(attribute, _)| *attribute);
        let replaced = set.filter(|&attribute| model.attributes[attribute].initial.is_some()).sorted().collect();
        Setting { starts: scenario.starts.clone(), replaced }
    }
}

impl Setup {
    pub fn new(model: &Model, setting: &Setting) -> Result<Setup, Vec<Diagnostic>> {
        let mut model = model.clone();
        setting.replaced.iter().for_each(|&attribute| model.attributes[attribute].initial = None);
        if !setting.starts.is_empty() {
            disarm(&mut model);
        }
        let mut entries = setting.starts.iter().map(|&(map, start)| Entry::new(&model, map, start)).collect_vec();
        let mut launchers = vec![];
        for (&(map, start), entry) in setting.starts.iter().zip(&entries) {
            // Unless it serves a running plug-in, the path runs on its own and leaves through no stub.
            model.maps[map].is_root |= entry.meetings.is_empty() || is_entered(&model, map, start);
            launchers.push((map, add_launcher(&mut model, map, start)));
        }
        let project = Project::new(model)?;
        let control = &project.control;
        let mut moves: Table<PlaceId, Vec<TransitionId>> = control.places.iter().map(|_| vec![]).collect();
        for (id, step) in project.system.transitions.entries() {
            let place = control.places[step.from];
            match launchers.iter().position(|&at| at == (control.instances[place.instance].map, place.node)) {
                Some(entry) => entries[entry].launches.push((place.instance, id)),
                None => moves[step.from].push(id),
            }
        }
        entries.iter_mut().for_each(|entry| entry.launches.sort());
        let ways = project.hazards().into_iter().flat_map(|(hazard, target)| match target {
            Target::Any(ways) => ways.into_iter().map(|way| (way.step, (hazard, way))).collect(),
            Target::Deadlock => vec![],
        });
        let mut places: FxHashMap<_, _> = control.places.entries().map(|(id, &place)| (place, id)).collect();
        let in_first_twin = |place: Place| Place { instance: control.instances[place.instance].first_twin, ..place };
        for (place, twins) in control.places.ids().into_group_map_by(|&id| in_first_twin(control.places[id])) {
            places.entry(place).or_insert(twins[0]);
            let all = twins.iter().flat_map(|&twin| moves[twin].clone()).collect_vec();
            for twin in twins {
                moves[twin].extend(all.iter().filter(|&&step| project.system.transitions[step].from != twin));
            }
        }
        Ok(Setup { places, hazards: ways.into_group_map().into_iter().collect(), project, entries, moves })
    }

    /// Whether some step starts this plug-in.
    pub fn is_used(&self, instance: InstanceId) -> bool {
        self.project.control.moves.iter().any(|step| step.passage.via.contains(&Via::Enter(instance)))
    }
}

impl Entry {
    fn new(model: &Model, map: MapId, start: NodeId) -> Entry {
        let Map { nodes, edges, is_root, params, .. } = &model.maps[map];
        let mut links: DiGraphMap<NodeId, ()> = edges.iter().map(|edge| (edge.from, edge.to)).collect();
        links.add_node(start);
        let path = Dfs::new(&links, start).iter(&links).collect_vec();
        let meeting = |&node: &NodeId| match &nodes[node].kind {
            NodeKind::Trigger(wait) => Some(*wait),
            NodeKind::Wait(wait) if wait.trigger.is_some() => Some(node),
            NodeKind::AndJoin => Some(node),
            _ => None,
        };
        let serves = |&node: &NodeId| matches!(nodes[node].kind, NodeKind::Trigger(wait) if !path.contains(&wait) && !nodes[wait].generated);
        let meetings = path.iter().filter_map(meeting).filter(|&node| !nodes[node].generated).collect();
        Entry {
            launches: vec![],
            meetings,
            is_stimulus: path.iter().any(serves),
            has_copies: *is_root && !params.is_empty(),
        }
    }
}

pub fn is_entered(model: &Model, map: MapId, start: NodeId) -> bool {
    model.maps.iter().filter(|outer| !outer.is_environment()).any(|outer| {
        outer.edges.iter().any(|edge| match &outer.nodes[edge.to].kind {
            NodeKind::Stub { plugins, .. } => {
                edge.entries.iter().any(|&(plugin, node)| (plugins[plugin].map, node) == (map, start))
            }
            _ => false,
        })
    })
}

fn disarm(model: &mut Model) {
    let plugged = |maps: &mut dyn Iterator<Item = &Map>| {
        let plugins = maps.flat_map(|map| map.nodes.iter()).flat_map(|node| match &node.kind {
            NodeKind::Stub { plugins, .. } => &plugins[..],
            _ => &[],
        });
        plugins.map(|plugin| plugin.map).collect::<FxHashSet<_>>()
    };
    let inner = plugged(&mut model.maps.iter().filter(|map| !map.is_environment()));
    let chosen = plugged(&mut model.maps.iter().filter(|map| map.is_environment()));
    for id in model.maps.ids() {
        let map = &mut model.maps[id];
        map.is_root = (map.is_root || chosen.contains(&id) && !inner.contains(&id)) && !map.is_environment();
        for node in map.nodes.iter_mut() {
            // A generated start point of a root map runs the model's own machinery, such as its clock.
            if let NodeKind::Start { armed, .. } = &mut node.kind
                && (!node.generated || *armed == Armed::Always)
            {
                (*armed, node.idle) = (Armed::Never, false);
            }
        }
    }
}

/// A step that may fire `start` once in each instance of its map. The scenario decides when, and in which.
fn add_launcher(model: &mut Model, map: MapId, start: NodeId) -> NodeId {
    let map = &mut model.maps[map];
    let (name, span) = (format!("start {}", map.nodes[start].title()), map.nodes[start].span);
    let protocol = model.protocols.push(build::protocol(name.clone(), span));
    let kinds = [
        NodeKind::Start { guard: None, armed: Armed::Always },
        NodeKind::Do { call: Call { protocol, args: vec![] }, may: true },
    ];
    let [source, launcher] = kinds.map(|kind| map.nodes.push(build::node(name.clone(), kind, span)));
    map.aborts.spared.extend([source, launcher]);
    map.edges.push(build::edge(source, launcher, span));
    map.edges.push(build::edge(launcher, start, span));
    launcher
}
