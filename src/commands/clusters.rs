//! `:clusters`.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde_json::{Value, json};
use tfx_compile::{ClusterPlan, Clustering, Role};
use tfx_model::{Function, Graph, Node, NodeId, Tensor, without_calls};
use tfx_shapes::{Inference, Place, TensorInfo};
use tfx_views::text::{count, table};
use tfx_views::theme;

use super::Call;
use crate::report::{Link, Page, Reply, Report};
use crate::session::Session;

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

pub fn clusters(session: &mut Session, call: &Call) -> Result<Reply> {
    if let Some(size) = call.first() {
        let parsed = size.parse().ok().filter(|size| (1..=i32::MAX as u32).contains(size));
        session.min_cluster_size =
            Some(parsed.with_context(|| format!("`{size}` is no cluster size. Write a whole number from 1"))?);
    }
    then(session, |session, clustering| report(session, clustering))
}

/// Whether `name` could be that of a cluster which has not been made yet.
pub fn may_be_one(session: &Session, name: &str) -> bool {
    Function::stem(name) == "cluster" && Arc::ptr_eq(&session.model, session.model.as_read())
}

/// Clusters the current function, and goes on once its clusters are functions too.
pub fn then(
    session: &mut Session,
    next: impl Fn(&mut Session, &Clustering) -> Result<Report> + 'static,
) -> Result<Reply> {
    if session.origin() != session.function_index() {
        session.select_function(session.origin());
    }
    let (function, model) = (session.function(), session.model.as_read());
    let plan = ClusterPlan::new(model, function, session.cut()?, session.min_cluster_size)?;
    Ok(session.inquire(
        "clustering",
        move |compiler, watcher| compiler.clusters(&plan, watcher),
        move |session, clustering| {
            session.adopt_clusters(&clustering)?;
            next(session, &clustering)
        },
    ))
}

fn report(session: &Session, clustering: &Clustering) -> Result<Report> {
    let (model, host) = (&clustering.model, clustering.host);
    let inference = Inference::new(model, host, session.cut_of(host)?.input_infos());
    let (clusters, left_out) = (made(clustering, &inference), left_out(session, clustering));
    let in_file = marks(session.scope().into_iter().map(|function| &model.functions[function]));

    let mut page = Page::new("Clusters");
    for cluster in &clusters {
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
                    model.functions[host].graph.find(node.name()).map(|id| Link::node(model, host, id)),
                )
            }));
            lines.extend(more(group.len()).map(|line| (Line::styled(format!("    {line}"), theme::FAINT), None)));
        }
        page.linked_section(if clusters.is_empty() { "Left out" } else { heading }, lines);
    }
    let marked = in_file.iter().map(|(name, nodes)| [(*name).into(), count(nodes.len(), "node")]);
    page.section("Marked with _XlaCluster in the file", table([('<', theme::PLAIN), ('>', theme::FAINT)], marked));
    let clustered: usize = clusters.iter().map(|cluster| cluster.nodes.len()).sum();
    let hint = clusters.first().map(|cluster| format!(" `--fn {}` opens one.", cluster.name)).unwrap_or_default();
    page.close(session.phrase(&format!(
        "{}, with {clustered} of the {} that Grappler leaves.{hint}",
        count(clusters.len(), "cluster"),
        count(clustered + left_out.len(), "node")
    )));

    let names = |nodes: &[&Node]| nodes.iter().map(|node| node.name()).collect::<Value>();
    let clusters = clusters.iter().map(|cluster| {
        let tensor = |name: &str, fact: &TensorInfo| json!({ "name": name, "dtype": fact.dtype, "shape": fact.shape });
        let inputs = cluster.inputs.iter().map(|(role, name, fact)| {
            let mut json = tensor(name, held(fact));
            json["role"] = json!(role);
            json
        });
        let outputs = cluster.outputs.iter().map(|(name, fact)| tensor(name, fact));
        json!({
            "name": cluster.name, "nodes": names(&cluster.nodes), "signature": signature(cluster, usize::MAX),
            "inputs": inputs.collect_vec(), "outputs": outputs.collect_vec(),
        })
    });
    let unclustered = left_out.iter().map(|LeftOut { node, reason, is_break }| {
        json!({ "node": node.name(), "op": node.op(), "reason": reason, "break": is_break })
    });
    let marked = in_file.iter().map(|(name, nodes)| json!({ "name": name, "nodes": names(nodes) }));
    let json = json!({
        "function": session.function().name, "clusters": clusters.collect_vec(),
        "unclustered": unclustered.collect_vec(), "marked": marked.collect_vec(),
    });
    Ok(Report::page(page, json))
}

fn marks<'a>(functions: impl Iterator<Item = &'a Function>) -> BTreeMap<&'a str, Vec<&'a Node>> {
    let nodes = functions.flat_map(Function::iter).filter_map(|(_, node)| Some((node.cluster()?, node)));
    nodes.into_group_map().into_iter().collect()
}

fn made<'a>(clustering: &'a Clustering, inference: &'a Inference) -> Vec<Cluster<'a>> {
    let (model, host) = (&clustering.model, &clustering.model.functions[clustering.host]);
    let fact = |tensor| inference.info(Place { function: clustering.host, tensor });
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
            (role, function.inputs.get(index).map_or("", |port| &port.name), fact(tensor))
        });
        let outputs = function
            .outputs
            .iter()
            .enumerate()
            .map(|(port, output)| (output.name.as_str(), fact(Tensor { node: id, port })));
        Some(Cluster { name, nodes, inputs: inputs.collect(), outputs: outputs.collect() })
    });
    each.sorted_by_key(|cluster| (cluster.name.len(), cluster.name)).collect()
}

fn left_out<'a>(session: &Session, clustering: &'a Clustering) -> Vec<LeftOut<'a>> {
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
                session.min_cluster_size.map_or("4, or what TF_XLA_FLAGS says".into(), |size| size.to_string())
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

fn held(fact: &TensorInfo) -> &TensorInfo {
    fact.parts().first().unwrap_or(fact)
}

/// TensorFlow's text form, with names for the sizes that can change.
fn signature(cluster: &Cluster, limit: usize) -> String {
    let mut arguments = cluster.inputs.iter().take(limit).map(|(role, name, fact)| {
        let (dtype, dims) = (held(fact).dtype.cpp_name(), &held(fact).shape);
        let shape = dims.as_ref().map_or("*".into(), |dims| dims.iter().join(","));
        match role {
            Role::Constant => {
                let values = fact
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
        list(inputs.map(|(_, name, fact)| format!("{name} {}", held(fact))).collect())
    };
    let rows = [
        ("signature", signature(cluster, LISTED)),
        ("constants", reads(Role::Constant)),
        ("reads", reads(Role::Parameter)),
        ("variables", reads(Role::Resource)),
        ("gives", list(cluster.outputs.iter().map(|(name, fact)| format!("{name} {fact}")).collect())),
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
