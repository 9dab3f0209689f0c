//! A figure for each node, which a view can paint over a stage.

use std::collections::HashMap;

use crate::graph::NodeRef;
use crate::version::Version;

#[derive(Clone, Debug)]
pub struct Overlay<Figure> {
    /// The model or module whose nodes have these figures.
    pub version: Version,
    /// By graph and node.
    values: HashMap<(usize, usize), Figure>,
}

impl<Figure> Overlay<Figure> {
    /// The figures of nodes from any other stage are left out.
    pub fn new(version: Version, values: impl IntoIterator<Item = (NodeRef, Figure)>) -> Self {
        let own = values.into_iter().filter(|(node, _)| node.version == version);
        Self { version, values: own.map(|(node, figure)| ((node.graph, node.node), figure)).collect() }
    }

    pub fn get(&self, node: NodeRef) -> Option<&Figure> {
        self.values.get(&(node.graph, node.node)).filter(|_| node.version == self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_of_another_stage_has_no_figure_though_its_numbers_match() {
        let node = NodeRef { version: Version::fresh(), graph: 0, node: 3 };
        let overlay = Overlay::new(node.version, [(node, "cluster_0")]);
        assert_eq!(overlay.get(node), Some(&"cluster_0"));
        assert_eq!(overlay.get(NodeRef { version: Version::fresh(), ..node }), None);
    }
}
