//! The CPU plugin is older than the compact forms of replica groups, and would silently take them for no groups at all.

use itertools::Itertools;
use prost::Message;
use tfx_proto::xla::hlo_instruction_proto::ReplicaGroupList;
use tfx_proto::xla::{CollectiveDeviceListProto, HloModuleProto, IotaReplicaGroupListProto, ReplicaGroup};

const MOST_DEVICES: i64 = 1 << 20;

/// A serialized `HloModuleProto`, with the members of each group listed.
pub fn spelled_out(bytes: Vec<u8>) -> Result<Vec<u8>, String> {
    let mut module = HloModuleProto::decode(bytes.as_slice()).map_err(|error| error.to_string())?;
    let mut has_changed = false;
    for instruction in module.computations.iter_mut().flat_map(|computation| &mut computation.instructions) {
        let groups = match &instruction.replica_group_list {
            Some(ReplicaGroupList::IotaCollectiveDeviceList(iota))
                if iota.num_replica_groups.saturating_mul(iota.num_devices_per_group) > MOST_DEVICES =>
            {
                return Err(format!("`{}` is past the limit of {MOST_DEVICES} devices", instruction.name));
            }
            Some(ReplicaGroupList::IotaCollectiveDeviceList(iota)) => groups(iota),
            Some(ReplicaGroupList::MeshAxesReplicaGroupList(_)) => None,
            _ => continue,
        };
        let replica_groups = groups.ok_or_else(|| {
            format!(
                "the CPU's engine does not read the replica groups of `{}`. List them, as in `{{{{0,1}},{{2,3}}}}`, or compile for a card",
                instruction.name
            )
        })?;
        instruction.replica_group_list =
            Some(ReplicaGroupList::CollectiveDeviceList(CollectiveDeviceListProto { replica_groups }));
        has_changed = true;
    }
    Ok(if has_changed { module.encode_to_vec() } else { bytes })
}

/// `[2,2]<=[2,2]T(1,0)` counts from 0, reshapes, transposes, and cuts the result into groups.
fn groups(iota: &IotaReplicaGroupListProto) -> Option<Vec<ReplicaGroup>> {
    let dims = &iota.iota_reshape_dims;
    let product = |dims: &[i64]| dims.iter().try_fold(1i64, |all, &size| all.checked_mul(size).filter(|_| size > 0));
    let devices = product(dims).filter(|&devices| devices <= MOST_DEVICES)?;
    let is_permutation = iota.iota_transpose_perm.iter().copied().sorted().eq(0..dims.len() as i32);
    (is_permutation && product(&[iota.num_replica_groups, iota.num_devices_per_group])? == devices).then_some(())?;
    let mut ids = vec![0];
    for axis in iota.iota_transpose_perm.iter().map(|&axis| axis as usize).filter(|&axis| dims[axis] > 1) {
        let stride = product(&dims[axis + 1..])?;
        ids = ids.into_iter().flat_map(|id| (0..dims[axis]).map(move |index| id + index * stride)).collect();
    }
    Some(ids.chunks(iota.num_devices_per_group as usize).map(|ids| ReplicaGroup { replica_ids: ids.into() }).collect())
}
