"""`run` on checkpoints that are cut into slices, or that come from a big-endian machine."""

import json

import numpy as np
import pytest
import tensorflow as tf

v1 = tf.compat.v1
WEIGHTS = np.arange(70 * 6 * 9, dtype=np.float32).reshape(70, 6, 9)


def result(tfx, model):
    report = json.loads(tfx("run", model, "--value", "x=0", "--json"))
    assert report["random"] == []
    return report["outputs"][0]["values"]


def save(folder, weights, **options):
    module = tf.Module()
    module.weights = tf.Variable(weights)
    function = tf.function(lambda x: x + module.weights, input_signature=[tf.TensorSpec([], name="x")])
    tf.saved_model.save(module, str(folder), function, tf.saved_model.SaveOptions(**options))
    return folder


def test_a_tensor_that_is_cut_to_fit_its_shards(tfx, tmp_path):
    model = save(tmp_path, WEIGHTS, experimental_sharding_callback=tf.train.experimental.MaxShardSizePolicy(2000))
    assert len(list(model.glob("variables/*.data-*"))) > 4
    assert result(tfx, model) == WEIGHTS.ravel().tolist()


@pytest.mark.parametrize(("axis", "parts", "use_resource"), [(0, 14, True), (2, 2, False)])
def test_a_partitioned_variable(tfx, tmp_path, axis, parts, use_resource):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [], "x")
        partitioner = v1.fixed_size_partitioner(parts, axis)
        weights = v1.get_variable("w", WEIGHTS.shape, partitioner=partitioner, use_resource=use_resource)
        y = tf.add(x, weights, "y")
        session.run(v1.global_variables_initializer())
        expected = session.run(y, {x: 0})
        v1.saved_model.simple_save(session, str(tmp_path / "model"), {"x": x}, {"y": y})
    assert result(tfx, tmp_path / "model") == expected.ravel().tolist()


def checksum(data):
    """CRC-32C, masked as in LevelDB's tables."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF).to_bytes(4, "little")


def test_a_big_endian_bundle(tfx, tmp_path):
    weights = np.array([1.5, -2, 300], np.float32)
    model = save(tmp_path, weights.byteswap())
    index = model / "variables/variables.index"
    table = index.read_bytes()
    # The header comes first. Its version gives way to fields of the same length: big-endian, and one shard again.
    header = b"\x08\x01\x1a\x02\x08\x01"
    end = next(end for end in range(1, len(table)) if checksum(table[:end]) == table[end : end + 4])
    block = table[:end].replace(header, b"\x08\x01\x10\x01\x08\x01", 1)
    index.write_bytes(block + checksum(block) + table[end + 4 :])
    python = tf.train.load_variable(str(index.with_suffix("")), "weights/.ATTRIBUTES/VARIABLE_VALUE")
    assert result(tfx, model) == python.tolist() == weights.tolist()
