//! A probe's result for people: the answer, what was probed, and the matrix.

mod matrix;
pub mod pings;
mod places;

use rootrank_fabric::{Conclusion, Finding, Plane, Sensitivity, Status, Survey, Symptom};
use rootrank_facts::{Arrange, Lang};
use rootrank_report::{
    Block, Page, Section, Style, Tone, say,
    words::{name, pick},
};

/// How many findings, ties or gaps a folded report lists.
const FOLD: usize = 8;

pub fn page(survey: &Survey, conclusion: &Conclusion, style: Style) -> Page {
    let lang = style.lang;
    let (label, tone) = match conclusion.status {
        Status::Clean => (pick(lang, "CLEAN", "正常"), Tone::Good),
        Status::Faulty => (pick(lang, "FAULTY", "故障"), Tone::Bad),
        Status::Transient => (pick(lang, "TRANSIENT", "瞬时丢包"), Tone::Doubtful),
        Status::Incomplete => (pick(lang, "INCOMPLETE", "不完整"), Tone::Doubtful),
    };
    let mut blocks = folded(&conclusion.findings, style, |finding| describe(finding, survey, lang));
    if blocks.is_empty() {
        blocks.push(Block::Strong(match survey.flows.is_empty() {
            true => say!(lang, "Nothing could be measured.", "未能完成任何测量。"),
            false => say!(lang, "No fault in what was probed.", "已探测的部分未发现故障。"),
        }));
    }
    let mut page = Page { sections: vec![Section { label: label.into(), tone, blocks }] };
    let gap = |gap: &rootrank_fabric::Gap| {
        vec![Block::Item(format!("{}: {}", name(&gap.host), reason(&gap.reason)))]
    };
    page.add(pick(lang, "Unknown", "未测到"), folded(&survey.gaps, style, gap));
    if !survey.flows.is_empty() {
        let scope = [plane(survey.plane, lang), totals(survey, lang)];
        let sensitivity = conclusion.sensitivity.map(|sensitivity| visible_loss(sensitivity, lang));
        page.add(
            pick(lang, "Probed", "探测范围"),
            scope.into_iter().chain(sensitivity).map(Block::Prose).collect(),
        );
        page.add(pick(lang, "Loss", "丢包"), matrix::blocks(survey, style));
    }
    page
}

/// It comes from another machine, and may be longer than a name.
fn reason(text: &str) -> String {
    text.split_whitespace().map(name).collect::<Vec<_>>().join(" ")
}

fn folded<T>(items: &[T], style: Style, show: impl Fn(&T) -> Vec<Block>) -> Vec<Block> {
    let (shown, rest) = items.split_at(if style.verbose { items.len() } else { items.len().min(FOLD) });
    let more = rest.len();
    let note = (more > 0)
        .then(|| Block::Aside(say!(style.lang, "{more} more with -v", "另有 {more} 项，用 -v 查看")));
    shown.iter().flat_map(show).chain(note).collect()
}

fn describe(finding: &Finding, survey: &Survey, lang: Lang) -> Vec<Block> {
    let (place, loss) = (places::words(&finding.place, survey, lang), percent(finding.loss));
    let headline = match finding.symptom {
        Symptom::Dead => say!(lang, "Nothing passes {place}.", "{place}：完全不通。"),
        Symptom::Lossy => say!(lang, "{loss} of packets are lost at {place}.", "{place}：丢包 {loss}。"),
        Symptom::Mtu => say!(
            lang,
            "Small packets pass {place}, and MTU-sized ones do not.",
            "{place}：小包能通过，MTU 大小的包不能。"
        ),
    };
    let Finding { flows, lossy_flows, .. } = finding;
    let counts = say!(
        lang,
        "{lossy_flows} of the {flows} flows through it lost packets.",
        "经过此处的 {flows} 条流中有 {lossy_flows} 条丢包。"
    );
    let confirmation = match finding.confirmed {
        Some(true) => say!(lang, " A second round confirmed it.", "第二轮探测已确认。"),
        Some(false) => say!(lang, " A second round did not see it again.", "第二轮探测未再出现。"),
        None => String::new(),
    };
    let mut blocks = vec![Block::Strong(headline), Block::Prose(counts + &confirmation)];
    if !finding.alternatives.is_empty() {
        let others = finding.alternatives.iter().take(FOLD).map(|place| places::words(place, survey, lang));
        let others = others.collect::<Vec<_>>().join(pick(lang, "; ", "；"));
        blocks.push(Block::Prose(say!(
            lang,
            "It cannot be told apart from: {others}.",
            "无法与以下位置区分：{others}。"
        )));
    }
    blocks.extend(places::caveat(&finding.place, survey, lang).map(Block::Aside));
    blocks
}

fn plane(plane: Plane, lang: Lang) -> String {
    match plane {
        Plane::Udp => say!(
            lang,
            "The hosts' network, with UDP. That clears neither RDMA nor the cards' own ports.",
            "主机网络（UDP）。该结果不能证明 RDMA 或卡自身的网口正常。"
        ),
        Plane::Roce => say!(lang, "The cards' RoCE network, with RPing.", "卡的 RoCE 网络（RPing）。"),
        Plane::Ub => say!(lang, "The cards' UB network, with RPing.", "卡的 UB 网络（RPing）。"),
        Plane::Pingmesh => say!(
            lang,
            "What MindCluster's pingmesh probed. A CSV row counts as 100 packets.",
            "MindCluster pingmesh 所探测的网络。CSV 的每一行按 100 个包计。"
        ),
    }
}

fn totals(survey: &Survey, lang: Lang) -> String {
    let sum =
        |count: fn(&rootrank_fabric::Flow) -> u32| survey.flows.iter().map(count).map(u64::from).sum::<u64>();
    let (endpoints, sent, lost) =
        (survey.endpoints.len(), sum(|flow| flow.small.sent), sum(|flow| flow.small.lost()));
    let mut text = say!(
        lang,
        "{endpoints} endpoints; {lost} of {sent} packets lost.",
        "{endpoints} 个端点；{sent} 个包中丢失 {lost} 个。"
    );
    let (out, back) = (sum(|flow| flow.small.lost_out), sum(|flow| flow.small.lost_back));
    if out + back > 0 {
        text += &say!(
            lang,
            " On the way out: {out}; on the way back: {back}.",
            "去程 {out} 个，回程 {back} 个。"
        );
    }
    let (sent, lost) = (sum(|flow| flow.large.sent), sum(|flow| flow.large.lost()));
    if sent > 0 {
        text +=
            &say!(lang, " MTU-sized: {lost} of {sent} lost.", "MTU 大小的包：{sent} 个中丢失 {lost} 个。");
    }
    let mut means: Vec<_> = survey.flows.iter().filter_map(|flow| Some(flow.round_trip_us?.mean)).collect();
    means.arrange();
    if let (Some(median), Some(worst)) = (means.get(means.len() / 2), means.last()) {
        text += &say!(
            lang,
            " Round trip: {median} µs for the median flow, {worst} µs for the slowest.",
            "往返时延：中位流 {median} µs，最慢流 {worst} µs。"
        );
    }
    text
}

fn visible_loss(sensitivity: Sensitivity, lang: Lang) -> String {
    let (nic, path) = (percent(sensitivity.at_a_nic), percent(sensitivity.on_one_path));
    say!(
        lang,
        "With 99% confidence, a loss of {nic} at any NIC would have cost a packet, as would {path} on a path \
        that only one flow took. Less may go unseen.",
        "任一网卡丢包率达到 {nic}，或仅一条流经过的路径丢包率达到 {path}，都有 99% 的把握至少丢一个包；更低的丢包率可能测不出。"
    )
}

fn percent(fraction: f64) -> String {
    let digits = [0.1, 0.01, 0.001].iter().filter(|&&step| fraction < step).count();
    format!("{:.digits$}%", fraction * 100.0)
}
