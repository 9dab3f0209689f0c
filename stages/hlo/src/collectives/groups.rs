//! How many devices take part in one collective.

use rustc_hash::{FxHashMap, FxHashSet};
use tfx_proto::xla::HloInstructionProto;
use tfx_proto::xla::hlo_instruction_proto::ReplicaGroupList;

use crate::Instruction;
use crate::scan::{numbers, split, unbraced};
use crate::shape::product;

/// The fields of the proto that hold groups. A module that is read from a proto has them in protobuf's text format.
const PROTO_FIELDS: [&str; 5] = [
    "replica_groups",
    "collective_device_list",
    "iota_collective_device_list",
    "mesh_axes_replica_group_list",
    "source_target_pairs",
];

pub fn size(op: Instruction, kind: &str) -> Option<u64> {
    let count = |key| op.module().header_field(key)?.parse::<u64>().ok();
    let proto = as_proto(op);
    if kind == "collective-permute" {
        let written = || split(unbraced(op.attribute("source_target_pairs").unwrap_or_default()), b',').map(numbers);
        let pairs =
            proto.iter().flat_map(|proto| &proto.source_target_pairs).map(|pair| vec![pair.source, pair.target]);
        return longest_ring(if proto.is_some() { pairs.collect() } else { written().collect() });
    }
    let listed = match &proto {
        Some(proto) => in_proto(proto),
        None => in_text(op),
    };
    // These are XLA's modes, in which an id is that of a replica, of a partition, or of a device.
    let has_global_ids = op.attribute("use_global_device_ids") == Some("true");
    let has_no_groups = op.attribute("replica_groups").is_none_or(|groups| unbraced(groups).trim().is_empty());
    let or_all = |key| listed.or_else(|| count(key).filter(|_| has_no_groups));
    match (op.attribute("channel_id"), kind) {
        _ if has_global_ids => listed,
        (None, _) => or_all("replica_count"),
        (Some(_), "all-reduce" | "all-gather" | "reduce-scatter") => {
            let (replicas, partitions) = (or_all("replica_count"), count("num_partitions"));
            replicas.or(partitions).map(|_| product(replicas.into_iter().chain(partitions)))
        }
        (Some(_), _) => or_all("num_partitions"),
    }
}

fn in_text(op: Instruction) -> Option<u64> {
    let groups = op.attribute("replica_groups")?;
    if let Some(iota) = groups.strip_prefix('[') {
        // `[2,4]<=[8]` is two groups of four.
        return numbers(iota.split_once(']')?.0).pop();
    }
    if groups.starts_with("maximal_mesh") {
        return Some(1);
    }
    let Some(mesh) = groups.strip_prefix("mesh[") else {
        return split(unbraced(groups), b',').map(|group| numbers::<u64>(group).len() as u64).max().filter(|&n| n > 0);
    };
    // `mesh['x'=2,'y'=4] {'x','y':(1)2}`. An order of devices comes before the axes, and is read as an attribute.
    let sizes = split(mesh, b',').filter_map(|axis| axis.rsplit_once('=')).collect::<FxHashMap<_, _>>();
    let (_, axes) = op.attribute("device_ids").unwrap_or(mesh).rsplit_once('{')?;
    let sizes = split(axes.strip_suffix('}')?, b',')
        .map(|axis| sizes.get(axis).copied().or_else(|| Some(axis.rsplit_once(')')?.1))?.trim().parse().ok());
    sizes.collect::<Option<Vec<u64>>>().map(product)
}

fn as_proto(op: Instruction) -> Option<HloInstructionProto> {
    let (key, value) = op.attributes().find(|(key, value)| PROTO_FIELDS.contains(key) && value.contains(':'))?;
    let parse = || tfx_proto::text::parse("xla.HloInstructionProto", &format!("{key}: {value}")).ok();
    Some((!value.starts_with("mesh[")).then(parse)??.message)
}

fn in_proto(proto: &HloInstructionProto) -> Option<u64> {
    let groups = match &proto.replica_group_list {
        Some(ReplicaGroupList::IotaCollectiveDeviceList(iota)) => return iota.num_devices_per_group.try_into().ok(),
        Some(ReplicaGroupList::MeshAxesReplicaGroupList(list)) => {
            let sizes = list.axes.iter().map(|axis| {
                let whole = || Some(list.mesh.as_ref()?.axes.get(usize::try_from(axis.mesh_axis_index).ok()?)?.size);
                axis.sub_axis_info.as_ref().map(|part| part.size).or_else(whole)?.try_into().ok()
            });
            return sizes.collect::<Option<Vec<u64>>>().map(product);
        }
        Some(ReplicaGroupList::CollectiveDeviceList(list)) => &list.replica_groups,
        #[allow(deprecated)]
        None => &proto.replica_groups,
    };
    groups.iter().map(|group| group.replica_ids.len() as u64).max()
}

/// The most devices that pairs of a source and a target join, in a ring or a chain.
fn longest_ring(pairs: Vec<Vec<i64>>) -> Option<u64> {
    let mut next: FxHashMap<i64, i64> = pairs.iter().filter_map(|pair| Some((*pair.first()?, *pair.get(1)?))).collect();
    let targets: FxHashSet<i64> = next.values().copied().collect();
    let mut sources: Vec<i64> = next.keys().copied().collect();
    // A chain is walked from its head.
    sources.sort_by_key(|source| targets.contains(source));
    let lengths = sources.into_iter().map(|first| {
        std::iter::successors(Some(first), |device| next.remove(device).filter(|&target| target != first)).count()
    });
    lengths.max().map(|length| length as u64)
}

#[cfg(test)]
mod tests {
    use crate::Module;

    #[test]
    fn each_form_of_groups_gives_its_size() {
        let global = ", channel_id=1, use_global_device_ids=true";
        for (opcode, attributes, mode, expected) in [
            ("all-reduce", "replica_groups={{0}, {1,2,3}}", global, Some(3)),
            ("all-reduce", "replica_groups=[2,4]<=[4,2]T(1,0)", global, Some(4)),
            ("all-reduce", "replica_groups=mesh['x'=2,'y'=4] {'y'}", global, Some(4)),
            ("all-reduce", "replica_groups=mesh['x'=3,'y'=8] {'x','y':(1)2}", global, Some(6)),
            ("all-reduce", "replica_groups=mesh['x'=2,'y'=3], device_ids=([2,3]T(1,0)) {'y'}", global, Some(3)),
            ("all-reduce", "replica_groups=[{replica_ids:[0,1]},{replica_ids:[2,3]}]", global, Some(2)),
            (
                "all-reduce",
                "iota_collective_device_list={num_replica_groups:2,num_devices_per_group:4}",
                global,
                Some(4),
            ),
            ("all-reduce", "replica_groups={}", "", Some(2)),
            ("all-reduce", "replica_groups={{0},{1}}", ", channel_id=1", Some(4)),
            ("all-reduce", "replica_groups={}", ", channel_id=1", Some(8)),
            ("all-reduce", "replica_groups={}", global, None),
            ("all-to-all", "replica_groups={}", ", channel_id=1", Some(4)),
            ("collective-permute", "source_target_pairs={{0,1},{1,0},{2,3},{3,2}}", "", Some(2)),
            ("collective-permute", "source_target_pairs={{1,2},{2,3},{0,1}}", "", Some(4)),
            ("collective-permute", "source_target_pairs=[{target:1},{source:1,target:2}]", "", Some(3)),
        ] {
            let module = Module::parse(format!(
                "HloModule m, replica_count=2, num_partitions=4
                 ENTRY e {{\n x = f32[8] parameter(0)\n ROOT c = f32[8] {opcode}(x), {attributes}{mode}\n}}"
            ));
            assert_eq!(super::size(module.find("c").unwrap(), opcode), expected, "{attributes}{mode}");
        }
    }
}
