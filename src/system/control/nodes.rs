//! From places and instances back to the nodes of the maps.

use super::{Control, InstanceId, Origin, PlaceId};
use crate::front::model::{Model, Node, NodeId};

impl Control {
    pub fn node<'m>(&self, model: &'m Model, instance: InstanceId, node: NodeId) -> &'m Node {
        &model.maps[self.instances[instance].map].nodes[node]
    }

    pub fn node_at<'m>(&self, model: &'m Model, place: PlaceId) -> &'m Node {
        self.node(model, self.places[place].instance, self.places[place].node)
    }

    /// Whether only an importer's own root map has started the instance, which means nothing to the reader.
    pub fn is_launched(&self, model: &Model, instance: InstanceId) -> bool {
        matches!(self.instances[instance].origin, Origin::Plugin { parent, stub, .. }
            if self.node(model, parent, stub).generated && self.instances[parent].is_root())
    }

    /// The node, then the stub that its instance is plugged into, and so on up to the root map.
    pub fn enclosing(&self, instance: InstanceId, node: NodeId) -> impl Iterator<Item = (InstanceId, NodeId)> {
        std::iter::successors(Some((instance, node)), |&(instance, _)| match self.instances[instance].origin {
            Origin::Plugin { parent, stub, .. } => Some((parent, stub)),
            Origin::Root(_) => None,
        })
    }
}
