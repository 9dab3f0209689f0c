//! What a stripped extract leaves out of attributes.

use tfx_hlo::{Extract, ExtractForm, ExtractSettings, Module};

const TEXT: &str = r#"body { p = f32[2] parameter(0) n = f32[2] negate(p) }
ENTRY e {
  x = f32[2] parameter(0)
  a = f32[2] fusion(x), kind=kCustom, calls=body, backend_config={"kind":"__triton","tiles":["64"],"note":"my \"secret\"","custom_fusion_config":{"name":"cutlass_gemm"}}
  b = f32[2] fusion(a), kind=kLoop, calls=body, backend_config="secret"
  c = f32[2] custom-call(b), custom_call_target="f", literal=s32[11] {77, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}
  d = f32[2] custom-call(c), custom_call_target="g", literal=s32[2] {5, 6}
}"#;

#[test]
fn only_settings_and_short_literals_stay() {
    let module = Module::parse(TEXT.to_owned());
    let [whole, stripped] = [false, true].map(|is_stripped| {
        let settings = ExtractSettings { depth: 9, is_stripped };
        Extract::new(module.find("d").unwrap(), settings, ExtractForm::Exact).unwrap().text
    });
    for private in ["secret", "{77, "] {
        assert!(whole.contains(private) && !stripped.contains(private), "{stripped}");
    }
    let config = r#"{"kind":"__triton","tiles":["64"],"note":"","custom_fusion_config":{"name":"cutlass_gemm"}}"#;
    assert!(stripped.contains(config) && stripped.contains("literal=s32[2] {5, 6}"), "{stripped}");
}
