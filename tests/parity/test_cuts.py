"""Following the advice of `check` ends in a compile."""

import json
import subprocess

import keras


def test_a_keras_model_compiles_once_its_lookup_is_an_input(binary, tfx, tmp_path):
    word = keras.Input((1,), dtype="string", name="word")
    ids = keras.layers.StringLookup(vocabulary=["a", "b"])(word)
    keras.Model(word, keras.layers.Dense(2)(keras.layers.Embedding(4, 8)(ids))).export(tmp_path, verbose=False)
    refusal = subprocess.run([binary, "compile", tmp_path], capture_output=True, text=True).stderr
    assert "(string)" in refusal and "`tfx check`" in refusal

    blockers = json.loads(subprocess.run([binary, "check", tmp_path, "--json"], capture_output=True).stdout)["blockers"]
    [lookup] = [blocker for blocker in blockers if blocker["op"] == "LookupTableFindV2"]
    cut = [tmp_path, "--fn", lookup["function"], "--input", f"{lookup['node']}=5,1"]
    assert json.loads(tfx("check", *cut, "--json"))["blockers"] == []
    assert b"f32[5,1,2]" in tfx("ir", *cut, "--stage", "optimized_hlo")
