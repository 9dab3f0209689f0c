//! How a program is spread over devices, which its compiler has to be told.

use crate::Module;
use crate::mlir::function_start;
use crate::scan::{numbers, split, unbraced};
use crate::shape::product;

#[derive(Debug, PartialEq, Eq)]
pub struct Partitioning {
    pub replicas: u16,
    pub partitions: u16,
    pub uses_shardy: bool,
    /// For each, whether the compiler chooses its sharding.
    pub free_parameters: Vec<bool>,
    pub free_results: Vec<bool>,
}

fn count(key: &str, text: Option<&str>) -> Result<u16, String> {
    let digits = |text: &str| {
        text.trim_start_matches([' ', '\t', '=']).split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    text.map_or(Some(1), digits).filter(|&count| count > 0).ok_or_else(|| format!("its `{key}` is no count of devices"))
}

impl Partitioning {
    /// As in JAX, what has no sharding is free.
    pub fn of_stablehlo(text: &str) -> Result<Self, String> {
        let count = |key| count(key, text.split_once(key).map(|(_, rest)| rest));
        let mut signature = split(function_start(text, "@main").map_or("", |at| &text[at..]), b' ');
        let free = |list: Option<&str>| {
            let list = list.map(|list| list.strip_prefix('(').and_then(|list| list.strip_suffix(')')).unwrap_or(list));
            split(list.unwrap_or_default(), b',').map(|each| !each.contains(".sharding")).collect()
        };
        Ok(Self {
            replicas: count("mhlo.num_replicas")?,
            partitions: count("mhlo.num_partitions")?,
            uses_shardy: text.contains("sdy."),
            free_parameters: free(signature.next()),
            free_results: free(signature.next().filter(|&arrow| arrow == "->").and_then(|_| signature.next())),
        })
    }

    /// Only the header of a text has the counts. Without it, a sharding tells the partitions, since its tiles take them all.
    pub fn of_hlo(module: &Module, proto: &[u8]) -> Result<Self, String> {
        let header = |key| module.header_field(key);
        let holds = |text: &str| memchr::memmem::find(proto, text.as_bytes()).is_some();
        let shardings = module.instructions().filter_map(|each| each.attribute("sharding"));
        let tiles =
            shardings.flat_map(|each| each.split("devices=[").skip(1)).filter_map(|rest| rest.split(']').next());
        let tiled = tiles.map(|sizes| product(numbers(sizes))).max().map(|devices| devices.to_string());
        let partitions = header("num_partitions").or(tiled.as_deref());
        if partitions.is_none() && holds("#sdy.mesh<[\"") {
            return Err("it is sharded, and does not say over how many devices. Open its StableHLO, or HLO text with `num_partitions=N` in its header".into());
        }
        let free = |key| split(unbraced(header(key).unwrap_or_default()), b',').map(|each| each == "true").collect();
        Ok(Self {
            replicas: count("replica_count", header("replica_count"))?,
            partitions: count("num_partitions", partitions)?,
            uses_shardy: holds("xla.sdy."),
            free_parameters: free("allow_spmd_sharding_propagation_to_parameters"),
            free_results: free("allow_spmd_sharding_propagation_to_output"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_parameter_and_result_is_free_unless_it_is_sharded() {
        let text = r#"module attributes {mhlo.num_partitions=4 : i32} {
  func.func @main(%a: tensor<8xf32> {mhlo.sharding = "{devices=[4,1]<=[4]}"}, %b: tensor<8xf32>) -> (tensor<8xf32> {jax.result_info = "a, b"}, tensor<8xf32> {sdy.sharding = #sdy.sharding<@m, [{}, {"x"}]>}) {"#;
        let free_parameters = vec![false, true];
        let free_results = vec![true, false];
        let expected = Partitioning { replicas: 1, partitions: 4, uses_shardy: true, free_parameters, free_results };
        assert_eq!(Partitioning::of_stablehlo(text), Ok(expected));
        let named = text.replace("module attributes", "module @main attributes");
        assert_eq!(Partitioning::of_stablehlo(&named), Partitioning::of_stablehlo(text));
        assert!(Partitioning::of_stablehlo(&text.replace("=4", "= many")).is_err());
    }

    #[test]
    fn a_sharding_stands_in_for_the_header() {
        let body =
            "\nENTRY e {\n  ROOT a = f32[8] parameter(0), sharding={devices=[2,2]<=[4] last_tile_dim_replicate}\n}";
        let partitions = |header: &str| {
            Partitioning::of_hlo(&Module::parse(format!("{header}{body}")), b"").map(|each| each.partitions)
        };
        assert_eq!(partitions("HloModule m, num_partitions=8"), Ok(8));
        assert_eq!(partitions("HloModule m"), Ok(4));
    }
}
