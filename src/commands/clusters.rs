//! `:clusters`.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde::Serialize;
use tfx_compile::{Clustering, Role};
use tfx_ir::text::count;
use tfx_model::{Function, Graph, Node, NodeId, Tensor, without_calls};
use tfx_session::{AnalysisOf, ClustersOf, GivenSubgraphOf};
use tfx_shapes::{Inference, Place, TensorInfo};
use tfx_views::text::table;
use tfx_views::{Link, Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::selection::link_to_node;
use crate::commands::shapes::TypeJson;

/// Longer lists are cut to this on the page, and are whole in the JSON.
const LISTED: usize = 8;

struct Cluster<'a> {
    name: &'a str,
    nodes: Vec<&'a Node>,
    inputs: Vec<(Role, &'a str, &'a TensorInfo)>,
    outputs: Vec<(&'a str, &'a TensorInfo)>,
}

struct LeftOut<'a> {
    node: &'a Node,
    reason: String,
    /// Whether it lies on a path from one cluster to another.
    is_break: bool,
}

/// By the name of a cluster.
type Marks<'a> = BTreeMap<&'a str, Vec<&'a Node>>;

#[derive(Serialize)]
struct ClustersJson<'a> {
    function: &'a str,
    clusters: Vec<ClusterJson<'a>>,
    unclustered: Vec<LeftOutJson<'a>>,
    marked: Vec<MarkedJson<'a>>,
}

#[derive(Serialize)]
struct ClusterJson<'a> {
    name: &'a str,
    nodes: Vec<&'a str>,
    signature: String,
    inputs: Vec<TensorJson<'a>>,
    outputs: Vec<TensorJson<'a>>,
}

#[derive(Serialize)]
struct TensorJson<'a> {
    name: &'a str,
    #[serde(flatten)]
    of_type: TypeJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<Role>,
}

#[derive(Serialize)]
struct LeftOutJson<'a> {
    node: &'a str,
    op: &'a str,
    reason: &'a str,
    #[serde(rename = "break")]
    is_break: bool,
}

#[derive(Serialize)]
struct MarkedJson<'a> {
    name: &'a str,
    nodes: Vec<&'a str>,
}

pub fn clusters(context: &mut Context, call: &Call) -> Result<Report> {
    context.function(call.name)?;
    if let Some(size) = call.get(0) {
        let parsed = size.parse().ok().filter(|size| (1..=i32::MAX as u32).contains(size));
        let size = parsed.with_context(|| format!("`{size}` is no cluster size. Write a whole number from 1"))?;
        context.change_choices(move |choices| choices.min_cluster_size = Some(size));
    }
    let clustering = add_as_functions(context, call.name)?;
    let source = context.task.need(&AnalysisOf(context.function(call.name)?))?;
    let host = context.choices.target_of(clustering.host).function().cloned().context("the clusters are gone")?;
    let host = context.task.need(&AnalysisOf(host))?;
    let (clusters, left_out) = (made(&clustering, &host.inference), left_out(context, &clustering));
    let in_file = marks(source.scope.iter().map(|&function| &source.model.functions[function]));
    context.report(
        || page(context, &clustering, &clusters, &left_out, &in_file),
        || as_json(&source.function().name, &clusters, &left_out, &in_file),
    )
}

/// Clusters the current function, or the one that it is a cluster of, and makes the clusters functions too.
pub fn add_as_functions(context: &mut Context, command: &str) -> Result<Arc<Clustering>> {
    let (input, current) = context.choices.tensorflow(&format!("`:{command}`"))?;
    let source = input.source_of(current.index);
    if source != current.index {
        context.change_choices(move |choices| choices.choose_unit(source));
    }
    context.if_outdated("clustering stopped, since you changed what is compiled");
    let (function, engine) = (context.function(command)?, context.engine().clone());
    let subgraph = context.task.need(&GivenSubgraphOf(function.clone()))?;
    let clustering = context.task.need(&ClustersOf { function, min_size: context.choices.min_cluster_size, engine })?;
    let clustered = context.choices.with_clusters(&clustering, &subgraph)?;
    context.change_choices(move |choices| choices.take_units_from(&clustered));
    Ok(clustering)
}

fn page(
    context: &Context,
    clustering: &Clustering,
    clusters: &[Cluster],
    left_out: &[LeftOut],
    in_file: &Marks,
) -> Page {
    let (model, host) = (&clustering.model, clustering.host);
    let mut page = Page::new("Clusters");
    for cluster in clusters {
        let link = Link::new("fn", [cluster.name]);
        let lines = describe(cluster).into_iter().map(|line| (line, Some(link.clone())));
        page.linked_section(format!("{} ({})", cluster.name, count(cluster.nodes.len(), "node")), lines.collect());
    }
    for (heading, is_break) in [("Breaks between clusters", true), ("Also left out", false)] {
        let nodes = left_out.iter().filter(|each| each.is_break == is_break).sorted_by_key(|each| &each.reason);
        let mut lines = Vec::new();
        for (reason, group) in &nodes.chunk_by(|each| &each.reason) {
            lines.push((
                Line::styled(format!("  {reason}"), if is_break { theme::WARNING } else { theme::PLAIN }),
                None,
            ));
            let group = group.collect_vec();
            lines.extend(group.iter().take(LISTED).map(|LeftOut { node, .. }| {
                let parts = [
                    Span::raw(format!("    {}", without_calls(node.name()))),
                    Span::styled(format!("  {}", node.op()), theme::FAINT),
                ];
                (
                    Line::from_iter(parts),
                    model.functions[host].graph.find(node.name()).map(|id| link_to_node(model, host, id)),
                )
            }));
            lines.extend(more(group.len()).map(|line| (Line::styled(format!("    {line}"), theme::FAINT), None)));
        }
        page.linked_section(if clusters.is_empty() { "Left out" } else { heading }, lines);
    }
    let marked = in_file.iter().map(|(name, nodes)| [(*name).into(), count(nodes.len(), "node")]);
    page.section("Marked with _XlaCluster in the file", table([('<', theme::PLAIN), ('>', theme::FAINT)], marked));
    let clustered: usize = clusters.iter().map(|cluster| cluster.nodes.len()).sum();
    let hint = clusters
        .first()
        .map(|cluster| format!(" {} opens one.", context.option("fn", cluster.name)))
        .unwrap_or_default();
    page.remark(format!(
        "{}, with {clustered} of the {} that Grappler leaves.{hint}",
        count(clusters.len(), "cluster"),
        count(clustered + left_out.len(), "node")
    ));
    page
}

fn as_json<'a>(
    function: &'a str,
    clusters: &'a [Cluster],
    left_out: &'a [LeftOut],
    in_file: &'a Marks,
) -> ClustersJson<'a> {
    let names = |nodes: &[&'a Node]| nodes.iter().map(|node| node.name()).collect();
    let tensor = |name, info, role| TensorJson { name, of_type: TypeJson::of(info), role };
    let clusters = clusters.iter().map(|cluster| ClusterJson {
        name: cluster.name,
        nodes: names(&cluster.nodes),
        signature: signature(cluster, usize::MAX),
        inputs: cluster.inputs.iter().map(|&(role, name, info)| tensor(name, held(info), Some(role))).collect(),
        outputs: cluster.outputs.iter().map(|&(name, info)| tensor(name, info, None)).collect(),
    });
    let unclustered = left_out.iter().map(|each| LeftOutJson {
        node: each.node.name(),
        op: each.node.op(),
        reason: &each.reason,
        is_break: each.is_break,
    });
    let marked = in_file.iter().map(|(name, nodes)| MarkedJson { name, nodes: names(nodes) });
    ClustersJson {
        function,
        clusters: clusters.collect(),
        unclustered: unclustered.collect(),
        marked: marked.collect(),
    }
}

fn marks<'a>(functions: impl Iterator<Item = &'a Function>) -> Marks<'a> {
    let nodes = functions.flat_map(Function::iter).filter_map(|(_, node)| Some((node.cluster()?, node)));
    nodes.into_group_map().into_iter().collect()
}

fn made<'a>(clustering: &'a Clustering, inference: &'a Inference) -> Vec<Cluster<'a>> {
    let (model, host) = (&clustering.model, &clustering.model.functions[clustering.host]);
    let info = |tensor| inference.info(Place { function: clustering.host, tensor });
    let each = marks([clustering.marked.main()].into_iter()).into_iter().filter_map(|(name, nodes)| {
        let (id, function) = host.graph.find(name).zip(model.library_function(name))?;
        let call = &host.graph[id];
        let [constants, resources] =
            ["_XlaNumConstantArgs", "_XlaNumResourceArgs"].map(|attr| call.attrs().int(attr).unwrap_or(0) as usize);
        let inputs = call.inputs.iter().flatten().enumerate().map(|(index, &tensor)| {
            let role = match index {
                _ if index < constants => Role::Constant,
                _ if index + resources < call.inputs.len() => Role::Parameter,
                _ => Role::Resource,
            };
            (role, function.inputs.get(index).map_or("", |port| &port.name), info(tensor))
        });
        let outputs = function
            .outputs
            .iter()
            .enumerate()
            .map(|(port, output)| (output.name.as_str(), info(Tensor { node: id, port })));
        Some(Cluster { name, nodes, inputs: inputs.collect(), outputs: outputs.collect() })
    });
    each.sorted_by_key(|cluster| (cluster.name.len(), cluster.name)).collect()
}

fn left_out<'a>(context: &Context, clustering: &'a Clustering) -> Vec<LeftOut<'a>> {
    let graph = &clustering.marked.main().graph;
    let after_cluster =
        reached(graph, graph.order().iter(), |id| graph[id].inputs.iter().flatten().map(|input| input.node).collect());
    let before_cluster =
        reached(graph, graph.order().iter().rev(), |id| graph.users(id).map(|(user, _)| user).collect());
    let nodes = graph.iter().filter(|(_, node)| node.cluster().is_none() && !matches!(node.op(), "_Arg" | "_Retval"));
    let each = nodes.map(|(id, node)| {
        let reason = match clustering.reasons.get(node.name()) {
            _ if node.attrs().flag("_XlaMustCompile") == Some(true) => {
                "XLA compiles this call by itself, for `jit_compile=True`".into()
            }
            _ if node.is_variable() => "A variable stays outside, and is passed in".into(),
            _ if node.is_tf1_control_flow() => "A session runs loops and branches itself, outside any cluster".into(),
            Some(said) if said.starts_with("No registered") => {
                "XLA has no kernel for the op, or none for its types".into()
            }
            Some(said) => format!("TensorFlow says: {}", said.trim_end_matches('.')),
            None if node.inputs.is_empty() => "Its users are in no cluster, or it is passed to them".into(),
            None => format!(
                "XLA could compile it, but too few ops could join it: a cluster needs {}",
                context.choices.min_cluster_size.map_or("4, or what TF_XLA_FLAGS says".into(), |size| size.to_string())
            ),
        };
        LeftOut { node, reason, is_break: after_cluster[id.index()] && before_cluster[id.index()] }
    });
    each.collect()
}

/// By node, whether following `neighbours` from it leads to a cluster.
fn reached<'a>(
    graph: &Graph,
    order: impl Iterator<Item = &'a NodeId>,
    neighbours: impl Fn(NodeId) -> Vec<NodeId>,
) -> Vec<bool> {
    let mut reached = vec![false; graph.len()];
    for &id in order {
        reached[id.index()] = graph[id].cluster().is_some() || neighbours(id).iter().any(|next| reached[next.index()]);
    }
    reached
}

fn held(info: &TensorInfo) -> &TensorInfo {
    info.parts().first().unwrap_or(info)
}

/// TensorFlow's text form, with names for the sizes that can change.
fn signature(cluster: &Cluster, limit: usize) -> String {
    let mut arguments = cluster.inputs.iter().take(limit).map(|(role, name, info)| {
        let (dtype, dims) = (held(info).dtype.cpp_name(), &held(info).shape);
        let shape = dims.as_ref().map_or("*".into(), |dims| dims.iter().join(","));
        match role {
            Role::Constant => {
                let values = info
                    .elements(32)
                    .map_or(format!("({name})"), |values| values.trim_matches(['[', ']']).replace(',', " "));
                format!("; Tensor<type: {dtype} shape: [{shape}] values: {values}>")
            }
            _ => format!(",{dtype} [{shape}]"),
        }
    });
    format!("{}{}{}", cluster.name, arguments.join(""), if cluster.inputs.len() > limit { ",…" } else { "" })
}

fn more(total: usize) -> Option<String> {
    (total > LISTED).then(|| format!("and {} more", total - LISTED))
}

fn is_plumbing(node: &Node) -> bool {
    matches!(node.op(), "Const" | "Identity" | "IdentityN" | "NoOp" | "ReadVariableOp")
}

fn describe(cluster: &Cluster) -> Vec<Line<'static>> {
    let list = |items: Vec<String>| items.iter().take(LISTED).cloned().chain(more(items.len())).join(", ");
    let ops = cluster
        .nodes
        .iter()
        .map(|node| node.op())
        .counts()
        .into_iter()
        .sorted_by_key(|&(op, count)| (std::cmp::Reverse(count), op));
    let reads = |wanted: Role| {
        let inputs = cluster.inputs.iter().filter(|(role, ..)| *role == wanted);
        list(inputs.map(|(_, name, info)| format!("{name} {}", held(info))).collect())
    };
    let rows = [
        ("signature", signature(cluster, LISTED)),
        ("constants", reads(Role::Constant)),
        ("reads", reads(Role::Parameter)),
        ("variables", reads(Role::Resource)),
        ("gives", list(cluster.outputs.iter().map(|(name, info)| format!("{name} {info}")).collect())),
        (
            "nodes",
            list(
                cluster
                    .nodes
                    .iter()
                    .sorted_by_key(|node| is_plumbing(node))
                    .map(|node| without_calls(node.name()))
                    .collect(),
            ),
        ),
        ("ops", list(ops.map(|(op, count)| format!("{count} {op}")).collect())),
    ];
    table(
        [('<', theme::FAINT), ('<', theme::PLAIN)],
        rows.into_iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| [label.into(), text]),
    )
}
